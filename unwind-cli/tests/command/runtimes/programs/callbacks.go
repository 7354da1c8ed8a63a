// Go calls C, which calls Go, three times over: main > enter > (descend > again)* > spin.
package main

// void descend(int depth);
import "C"
import "time"

var sink uint64

//go:noinline
func spin() {
	for i := uint64(0); i < 100000; i++ {
		sink += sink>>3 + i
	}
}

//export again
func again(depth C.int) {
	spin()
	if depth > 0 {
		C.descend(depth - 1)
	}
}

//go:noinline
func enter() { C.descend(2) }

func main() {
	for start := time.Now(); time.Since(start) < 3*time.Second; {
		enter()
	}
}
