// Faults in a function that has no frame.
package main

//go:noinline
func fault(place *int) int { return *place }

func main() { println(fault(nil)) }
