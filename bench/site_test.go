//go:build linux

package main

import (
	"reflect"
	"testing"
)

func TestReplicasStayOffTheServersCore(t *testing.T) {
	cores := []int{0, 1, 2, 3, 4, 5, 6, 7}
	for n, want := range map[int]placement{
		2: {server: []int{0}, two: []int{0, 1}, load: 1, replicas: []int{1}},
		4: {server: []int{0}, two: []int{0, 1}, load: 3, replicas: []int{1, 2}},
		8: {server: []int{0}, two: []int{0, 1}, load: 7, replicas: []int{4, 5, 6}},
	} {
		if got := place(cores[:n]); !reflect.DeepEqual(got, want) {
			t.Errorf("with %d cores: got %v, want %v", n, got, want)
		}
	}
}
