// Go makes its own system calls, even when it is linked to C.
package main

// int cuInit(unsigned);
import "C"
import "fmt"

func main() { fmt.Println(C.cuInit(0)) }
