package fec_test

import (
	"fmt"
	"log"

	"github.com/plait-quic/plait/transport/fec"
)

func Example() {
	var block fec.Block
	for _, word := range []string{"one", "two", "three"} {
		if err := block.Add([]byte(word)); err != nil {
			log.Fatal(err)
		}
	}
	decoder := fec.NewDecoder(1 << 20)
	for _, index := range []int{0, 2, 3} { // symbol 1 is lost, and 3 is repair
		if err := decoder.Add(block.Symbol(index), func(data []byte) { fmt.Println(string(data)) }); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// one
	// three
	// two
}

func ExampleParity() {
	fmt.Println(fec.Parity(32, 0), fec.Parity(32, 0.017), fec.Parity(32, 0.08))
	// Output: 0 2 5
}

func ExampleEstimator() {
	var paths fec.Estimator
	for i := range 1000 {
		paths.Observe(0, false)
		paths.Observe(1, i%10 == 0) // half of the symbols take a path that loses a tenth
	}
	fmt.Printf("%.2f\n", paths.Loss())
	// Output: 0.05
}
