package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/glovebox/glovebox/internal/audit"
	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/policy"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

// maxNameBytes bounds a name that a guest made up, where it is recorded or repeated.
const maxNameBytes = 256

// Host is the attempt at a run that a Door serves.
type Host interface {
	// Wait puts a wait to a person on behalf of call number seq, or of the whole run for 0.
	Wait(ctx context.Context, seq int, wait run.Wait) (store.Wait, error)
	// Pause stops the run's clock until resume is called.
	Pause() (resume func())
	// Elapsed reads the run's clock.
	Elapsed() time.Duration
	// Abort ends the run.
	Abort(cause error)
	// Commit writes the journal, and aborts the run if it cannot.
	Commit(ctx context.Context) error
	// RunChild runs a script on the run's slot and deadline.
	RunChild(ctx context.Context, child Child) (json.RawMessage, error)
}

// Terms are what a Door needs to know of its run.
type Terms struct {
	Host     Host
	Scope    policy.Scope
	Language run.Language
	Limits   config.Limits
	// Hosts are what fetch may reach.
	Hosts []string
	// Narrowed says that they are all, at any level.
	Narrowed bool
	// Journal is nil to replay a run that has ended: then no call is made.
	Journal *store.Journal
	// Past is the journal as earlier attempts left it, with what the run inherited.
	Past []store.Call
	// Approved maps the tools that a person has approved for the whole run to that person.
	Approved map[string]string
	// Audit says which run this is, for the trail.
	Audit audit.Record
}

// Door takes the calls of one attempt at one run.
type Door struct {
	Terms
	broker *Broker
	root   *caller
	// sends bounds the calls that are out, those of skills included.
	sends           chan struct{}
	sending, asking atomic.Int32
	working         sync.WaitGroup

	// delivering keeps outcomes in one order in the journal and in the script.
	delivering sync.Mutex
	order      int

	mu        sync.Mutex
	closed    bool
	seq       int
	calls     int
	bytes     int
	latest    float64
	replay    *replay
	inherited *inheritance
	tally     tally
	// writes counts the calls with an effect that are out. Close makes landed, to wait for the last.
	writes int
	landed chan struct{}
}

// Open returns the door for an attempt.
func (b *Broker) Open(terms Terms) *Door {
	d := &Door{Terms: terms, broker: b, sends: make(chan struct{}, terms.Limits.ConcurrentCalls)}
	d.root = d.newCaller(0, 0, terms.Language)
	for _, entry := range terms.Past {
		d.seq, d.order = max(d.seq, entry.Seq), max(d.order, entry.Order)
		if !entry.Inherited {
			d.bytes += len(entry.Arguments) + len(entry.Result)
			d.latest = max(d.latest, entry.AtMs)
		}
	}
	d.inherited, d.replay = newInheritance(terms.Past), newReplay(terms.Past, terms.Journal == nil)
	return d
}

// Caller returns the door as the run's own script sees it.
func (d *Door) Caller() run.Caller { return d.root }

// Speak sets the script's language, where the first guess was wrong.
func (d *Door) Speak(language run.Language) { d.root.language = language }

// Sending reports whether a call is out, and whether an upstream waits for a person's answer.
func (d *Door) Sending() (working, asking bool) {
	questions := d.asking.Load()
	return d.sending.Load() > questions, questions > 0
}

// Close takes no more calls, and sums up the attempt. Calls with an effect that are out get
// some patience, unless ctx ends, so as not to be left in doubt. Then stop must end the calls' context.
func (d *Door) Close(ctx context.Context, patience time.Duration, stop func()) Summary {
	d.mu.Lock()
	d.closed = true
	d.replay.stopWatching()
	if d.writes > 0 {
		d.landed = make(chan struct{})
	}
	d.mu.Unlock()
	if d.landed != nil {
		select {
		case <-d.landed:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	stop()
	d.working.Wait()
	return d.summary()
}

// wait puts a wait to a person, unless the script has ended.
func (d *Door) wait(ctx context.Context, seq int, wait run.Wait) (store.Wait, error) {
	d.mu.Lock()
	closed := d.closed
	d.mu.Unlock()
	if closed {
		<-ctx.Done()
		return store.Wait{}, context.Cause(ctx)
	}
	return d.Host.Wait(ctx, seq, wait)
}

// caller is the door as one script sees it: the run's own, or a skill's.
type caller struct {
	door *Door
	// parent is the Seq of the skill's call, or 0.
	parent, depth int
	language      run.Language
	inFlight      chan struct{}

	// clock is the readings that no entry of the journal holds yet.
	clock []run.Reading
}

func (d *Door) newCaller(parent, depth int, language run.Language) *caller {
	return &caller{door: d, parent: parent, depth: depth, language: language, inFlight: make(chan struct{}, cap(d.sends))}
}

// call is one call on its way through the door.
type call struct {
	run.Call
	ctx    context.Context
	caller *caller
	entry  store.Call
	reply  func(run.Result)
}

// Check fails a script that spells out a tool which does not exist.
func (c *caller) Check(ctx context.Context, names []run.Name) *run.Error {
	d := c.door
	if d.Journal == nil || slices.ContainsFunc(d.Past, func(entry store.Call) bool { return !entry.Inherited }) {
		// It passed once, and its replay needs no tool.
		return nil
	}
	// A script may call a skill that it saves itself.
	savesSkills := slices.ContainsFunc(names, func(name run.Name) bool {
		return name.Server == run.BuiltinServer && (name.Tool == "save_skill" || name.Tool == "saveSkill")
	})
	for _, name := range names {
		if name.Tool == "" || savesSkills && name.Server == run.SkillServer {
			if _, unknown := d.broker.view().Server(name.Server); unknown == nil {
				continue
			}
		}
		if _, _, failure := d.resolve(ctx, c.language, name.Server, name.Tool, false); failure != nil {
			located := *failure
			located.Line = name.Line
			return &located
		}
	}
	return nil
}

// Call numbers a call, and has it answered from the journal or made.
func (c *caller) Call(ctx context.Context, said run.Call, reply func(run.Result)) {
	if ctx.Err() != nil {
		return
	}
	d := c.door
	next := &call{Call: said, ctx: ctx, caller: c, reply: reply}
	next.entry = store.Call{Parent: c.parent, Said: saidHash(said), State: store.Asked,
		Tool: clip(said.Server, maxNameBytes) + "." + clip(said.Tool, maxNameBytes)}

	d.mu.Lock()
	live, over := d.accept(next)
	d.mu.Unlock()
	if over != nil {
		d.Host.Abort(over)
	}
	if !live {
		return
	}
	select {
	case c.inFlight <- struct{}{}:
		go d.carry(next)
	case <-ctx.Done():
		d.working.Done()
	}
}

// accept reports whether the call is to be made now, and has then counted it as working.
func (d *Door) accept(c *call) (live bool, over *run.Error) {
	if d.closed {
		return false, nil
	}
	if d.calls++; d.calls > d.Limits.ToolCalls {
		return false, run.Errorf(run.Limit, "the script made more than %d tool calls (limits.toolCalls)", d.Limits.ToolCalls).
			WithHint("Ask each call for more, or split the work over several runs.")
	}
	c.caller.clock = append(c.caller.clock, c.Clock...)
	if known := d.replay.match(c.entry); known != nil {
		if c.entry = *known; known.State == store.Sent {
			c.entry.State, c.entry.Doubt = store.Asked, true
		}
	} else {
		const readingBytes = 24
		if over := d.grow(len(c.Arguments) + readingBytes*len(c.caller.clock)); over != nil {
			return false, over
		}
		d.seq++
		d.latest = max(d.latest, milliseconds(d.Host.Elapsed()))
		c.entry.Seq, c.entry.AtMs, c.entry.Clock, c.caller.clock = d.seq, d.latest, c.caller.clock, nil
		if d.Journal != nil {
			d.Journal.Put(c.entry)
		}
	}
	if d.replay != nil && d.hold(c) {
		return false, nil
	}
	d.working.Add(1)
	return true, nil
}

// grow counts bytes against the size of the journal.
func (d *Door) grow(bytes int) *run.Error {
	if d.bytes += bytes; d.bytes > d.Limits.JournalMb<<20 {
		return run.Errorf(run.Limit, "the script's calls and their results are over %d MB (limits.journalMb)", d.Limits.JournalMb).
			WithHint("Ask the tools for less, or split the work over several runs.")
	}
	return nil
}

// carry makes a call that has its place among those in flight.
func (d *Door) carry(c *call) {
	defer d.working.Done()
	defer func() { <-c.caller.inFlight }()
	d.make(c)
}

// saidHash identifies a call as its script spelt it, which a replay can match with no server up.
func saidHash(said run.Call) string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%d %s %d %s %t ", len(said.Server), said.Server, len(said.Tool), said.Tool, said.Keywords)
	hash.Write(said.Arguments)
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return string([]rune(text[:bytes])) + "…"
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
