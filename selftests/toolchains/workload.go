// SPDX-License-Identifier: GPL-2.0 OR MIT

// What Go programs do: goroutines that park, grow their stacks, panic, and move between threads.
package main

import (
	"fmt"
	"runtime"
	"sort"
	"strconv"
	"sync"
	"time"
)

type request struct {
	number int
	reply  chan int
}

func square(value int) int { return value * value }

//go:noinline
func grow(depth int) int {
	var room [64]int

	room[depth%64] = square(depth)
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return grow(depth-1) + room[depth%7]
}

//go:noinline
func fail(number int) int {
	var missing *request

	if number%2 == 0 {
		return missing.number
	}
	panic(fmt.Sprint("request ", number))
}

// Only one level of the recursion recovers.
//
//go:noinline
func attempt(number, depth int) (result int) {
	if depth == 2 {
		defer func() { result = len(fmt.Sprint(recover())) }()
	}
	if depth == 0 {
		return fail(number)
	}
	return attempt(number, depth-1) + 1
}

//go:noinline
func handle(each request) {
	words := make([]string, 12)

	for i := range words {
		words[i] = strconv.Itoa(square(i+each.number) % 97)
	}
	sort.Strings(words)
	if each.number%9 == 0 {
		each.number = attempt(each.number, 4)
	}
	each.reply <- len(words[0]) + each.number
}

func serve(requests chan request, done *sync.WaitGroup) {
	defer done.Done()
	for each := range requests {
		handle(each)
	}
}

func ask(requests chan request, first int, lock *sync.Mutex, total *int) {
	reply := make(chan int)

	for number := first; number < first+40; number++ {
		requests <- request{number, reply}
		select {
		case answer := <-reply:
			lock.Lock()
			*total += answer
			lock.Unlock()
		case <-time.After(time.Minute):
		}
	}
}

func main() {
	var servers, clients sync.WaitGroup
	var lock sync.Mutex
	requests := make(chan request)
	total := 0

	runtime.GOMAXPROCS(2)
	for i := 0; i < 3; i++ {
		servers.Add(1)
		clients.Add(1)
		go serve(requests, &servers)
		go func(first int) {
			defer clients.Done()
			lock.Lock()
			total += grow(50 + first/4)
			lock.Unlock()
			ask(requests, first, &lock, &total)
			runtime.Goexit()
		}(100 * i)
	}
	clients.Wait()
	close(requests)
	servers.Wait()
	runtime.GC()
	fmt.Println(total)
}
