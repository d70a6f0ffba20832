package sqlsink

import (
	"context"
	"fmt"
	"strconv"
)

const markerFormat = "1"

// A marker is the row that holds the number of a task's last commit.
type marker struct{ job, sink, task string }

func (d *database) onMarkers(statement string) string {
	return fmt.Sprintf(statement, d.Markers.Quoted)
}

// lockMarker waits for whoever else is committing for the task.
func (d *database) lockMarker(ctx context.Context, tx Tx, m marker) error {
	return tx.Exec(ctx, d.onMarkers(d.Marker.Lock), m.job, m.sink, m.task)
}

// readMarker returns 0 if the task has committed nothing.
func (d *database) readMarker(ctx context.Context, tx Tx, m marker) (checkpoint int64, exists bool, _ error) {
	rows, err := tx.Query(ctx, d.onMarkers(d.Marker.Read), m.job, m.sink, m.task)
	if err != nil || len(rows) == 0 {
		return 0, false, err
	}
	if format := rows[0][0]; format != markerFormat {
		return 0, true, permanent(fmt.Errorf("the marker of task %s in %s has format %s, from a newer release; run that release", m.task, d.Markers.Quoted, format))
	}
	checkpoint, err = strconv.ParseInt(rows[0][1], 10, 64)
	return checkpoint, true, err
}

// raiseMarker returns the number that it found, and writes the marker unless that is higher.
func (d *database) raiseMarker(ctx context.Context, tx Tx, m marker, checkpoint int64) (found int64, err error) {
	if err := d.lockMarker(ctx, tx, m); err != nil {
		return 0, err
	}
	if found, _, err = d.readMarker(ctx, tx, m); err != nil || found > checkpoint {
		return found, err
	}
	return found, tx.Exec(ctx, d.onMarkers(d.Marker.Raise), checkpoint, m.job, m.sink, m.task)
}
