package memory_test

import (
	"testing"

	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/memory"
)

func TestConformance(t *testing.T) { checkpointtest.Run(t, memory.New()) }
