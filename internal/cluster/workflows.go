package cluster

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Temporal keeps these names and replays these workflows, on nodes of older and
// newer releases side by side. Change a workflow's steps only under workflow.GetVersion.
const (
	taskQueue       = "glovebox"
	runWorkflow     = "glovebox.run"
	attemptActivity = "glovebox.attempt"
	goOnSignal      = "go-on"
	cleanWorkflow   = "glovebox.clean-up"
	pruneActivity   = "glovebox.prune"
	cleanSchedule   = "glovebox-clean-up"
)

const (
	// A node beats every beatEvery for each run that it has. After lostAfter with no beat, another is given the run.
	beatEvery, lostAfter = 2 * time.Second, 5 * time.Second
	// restFor is how long a workflow outlasts a run that waits in no process. A later signal starts another.
	restFor = 24 * time.Hour
	// watchFor bounds one activity. The run goes on meanwhile, and the next activity watches it again.
	watchFor   = 24 * time.Hour
	cleanEvery = 5 * time.Minute
)

// seeThrough is a run's workflow. It knows only that the run may have work to
// do: the store says whether it has, so a signal too many costs one short activity.
func seeThrough(ctx workflow.Context, runID string) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: watchFor, HeartbeatTimeout: lostAfter, DisableEagerExecution: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 1.2, MaximumInterval: lostAfter},
	})
	goOn := workflow.GetSignalChannel(ctx, goOnSignal)
	for {
		// The attempt that starts now answers every signal so far.
		for goOn.ReceiveAsync(nil) {
		}
		var ended bool
		if err := workflow.ExecuteActivity(ctx, attemptActivity, runID).Get(ctx, &ended); err != nil || ended {
			return err
		}
		if signalled, _ := goOn.ReceiveWithTimeout(ctx, restFor, nil); !signalled {
			return nil
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, runWorkflow, runID)
		}
	}
}

// cleanUp prunes history, on one node for all.
func cleanUp(ctx workflow.Context) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour, HeartbeatTimeout: lostAfter, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 3},
	})
	return workflow.ExecuteActivity(ctx, pruneActivity).Get(ctx, nil)
}
