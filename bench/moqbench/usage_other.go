//go:build !unix

package moqbench

func ownUsage() usage { return usage{} }
