package task

// catchUp has the stages finish what they have left for later. Checkpoints come in between, and lanes that
// have records wait, so a slow sink holds the queues back. It says whether to go on.
func (ls *lanes) catchUp() bool {
	if !ls.instance.IsBehind() {
		return true
	}
	defer ls.env.Monitor.ForOutput.Run()()
	select {
	case ls.catchingUp <- struct{}{}:
		defer func() { <-ls.catchingUp }()
	case <-ls.reading.Done():
		return false
	}
	for ls.instance.IsBehind() {
		if !ls.feed(ls.instance.CatchUp) {
			return false
		}
	}
	return true
}

// keepUp catches up with the work that no lane has caused, since the lanes may all be waiting for records, or have ended.
func (ls *lanes) keepUp() {
	ls.running.Go(func() {
		for caughtUp := ls.catchUp(); caughtUp; {
			select {
			case <-ls.behind:
			case <-ls.reading.Done():
				return
			}
			if caughtUp = ls.catchUp(); caughtUp && ls.haveEnded() {
				signal(ls.stopped)
			}
		}
	})
}
