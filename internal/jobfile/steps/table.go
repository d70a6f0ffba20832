package steps

import "github.com/sluice/sluice/internal/jobfile/build"

type changes struct {
	Name string `key:"name,required" example:"changed" doc:"Identifies its state in checkpoints, which is every row"`
}

func (*changes) TakesTables() {}

func (c *changes) BuildStep(in build.Scope, stage string) build.Scope {
	stage = stageOf(in, c, &c.Name, stage)
	return in.Next(in.NeedTable(c, stage, "changes").Rows.Changes(stage, c.Name))
}

type serve struct {
	Name string `key:"name,required" example:"orders" doc:"The stage to ask for. Its state is every row"`
}

func (*serve) TakesTables() {}

func (s *serve) BuildStep(in build.Scope, stage string) build.Scope {
	stage = stageOf(in, s, &s.Name, stage)
	in.NeedTable(s, stage, "serve").Rows.Serve(stage)
	return in
}
