package main

import (
	"biller/internal/money"
	"fmt"
)

func main() {
	for i, c := range money.Currencies() {
		if i > 0 {
			fmt.Print(",")
		}
		if i%26 == 0 && i > 0 {
			fmt.Print("\n    ")
		}
		fmt.Print(c)
	}
}
