package s3

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/checkpoint"
)

// Below the prefix, a job has these objects:
//
//	JOB-RANDOM/job
//	JOB-RANDOM/TASK-HASH/EPOCH.TOKEN.BLOB-HASH
//
// In the inner store, the blob named "s3:BLOB" holds EPOCH.TOKEN. All of this is a stored format.

const pointerPrefix = "s3:"

var unfitForKey = regexp.MustCompile(`[^\p{L}\p{N}_-]+`)

// readable leaves nothing that a server or a URL gives a meaning to, and fits the 255 bytes of a level in a file system.
func readable(name string) string {
	return fmt.Sprintf("%.40s", unfitForKey.ReplaceAllString(name, "_"))
}

func hashOf(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// level has a name for people to read, and its hash to keep names apart.
func level(name string) string { return readable(name) + "-" + hashOf(name) }

// A folder holds one job's objects.
type folder string

// newFolder is random, so that jobs with one name in two stores never delete each other's objects.
func newFolder(job string) folder {
	return folder(readable(job) + "-" + strings.ToLower(rand.Text()[:16]))
}

// marker is an object that shows the folder to be there, even while the job has no blob.
func (f folder) marker() string { return string(f) + "/job" }

func (f folder) task(task string) string { return string(f) + "/" + level(task) + "/" }

func (f folder) object(task, writer, blob string) string {
	return f.task(task) + writer + "." + level(blob)
}

// writerOf holds the token too, since a store that has lost data issues an epoch again.
func writerOf(lease checkpoint.Lease) string {
	return fmt.Sprintf("%d.%s", lease.Epoch, hashOf(lease.Token))
}

// An object is what a path in a task's folder tells.
type object struct {
	path, writer, level string
	epoch               int64
}

// parse says whether this package could have written a path.
func (f folder) parse(task, path string) (_ object, ours bool) {
	parts := strings.Split(strings.TrimPrefix(path, f.task(task)), ".")
	epoch, err := strconv.ParseInt(parts[0], 10, 64)
	if err != nil || len(parts) != 3 {
		return object{}, false
	}
	return object{path: path, writer: parts[0] + "." + parts[1], level: parts[2], epoch: epoch}, true
}
