// Goroutines that allocate, grow their stacks, get preempted, fault and read the clock.
// The known chain is worker > round > spin > step, with `scramble` inlined into `step`.
package main

import (
	"runtime"
	"sync"
	"time"
)

func scramble(x uint64) uint64 { return (x ^ x>>31) * 0x9e3779b97f4a7c15 }

//go:noinline
func step(x uint64) uint64 { return scramble(x) + 1 }

//go:noinline
func spin(count int) (x uint64) {
	for i := 0; i < count; i++ {
		x = step(x)
	}
	return x
}

type list struct {
	next  *list
	cargo [12]uint64
}

//go:noinline
func descend(depth int) *list {
	if depth == 0 {
		return nil
	}
	return &list{next: descend(depth - 1)}
}

//go:noinline
func fault(cell *list) uint64 { return cell.cargo[0] }

//go:noinline
func rescue() {
	recover()
	spin(20000)
}

//go:noinline
func survive() {
	defer rescue()
	fault(descend(0))
}

//go:noinline
func round() {
	spin(200000)
	survive()
	for i := 0; i < 2000; i++ {
		time.Now()
	}
	for i := 0; i < 20; i++ {
		descend(150)
	}
}

//go:noinline
func worker(done *sync.WaitGroup) {
	round()
	done.Done()
}

func main() {
	runtime.GOMAXPROCS(1)
	for start := time.Now(); time.Since(start) < 3*time.Second; {
		var done sync.WaitGroup
		done.Add(2)
		go worker(&done)
		go worker(&done)
		done.Wait()
	}
}
