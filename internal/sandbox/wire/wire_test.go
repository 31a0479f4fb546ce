package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/iotest"
)

func reader(data []byte) *bufio.Reader { return bufio.NewReader(bytes.NewReader(data)) }

func same(a, b Frame) bool {
	return a.Type == b.Type && a.ID == b.ID && bytes.Equal(a.Head, b.Head) && bytes.Equal(a.Body, b.Body)
}

func TestFramesSurviveTheTrip(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	text := func() []byte {
		b := make([]byte, random.IntN(1<<random.IntN(23)))
		_, _ = source.Read(b)
		return b
	}
	var frames []Frame
	var stream []byte
	for range 60 {
		frame := Frame{Type: Type(random.Uint32()), ID: random.Uint32(), Head: text(), Body: text()}
		frames, stream = append(frames, frame), frame.Append(stream)
	}
	r := bufio.NewReader(iotest.HalfReader(bytes.NewReader(stream)))
	for i, want := range frames {
		if got, err := Read(r, 1<<30); err != nil || !same(got, want) {
			t.Fatalf("frame %d differs: %v", i, err)
		}
	}
	if _, err := Read(r, 1<<30); !errors.Is(err, io.EOF) {
		t.Errorf("after the last frame: %v", err)
	}
}

func TestTheLimitCoversHeadAndBody(t *testing.T) {
	data := Frame{Type: Done, Head: []byte("12345"), Body: []byte("67890")}.Append(nil)
	if _, err := Read(reader(data), 10); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if frame, err := Read(reader(data), 9); !errors.Is(err, ErrTooLarge) || frame.Type != Done {
		t.Errorf("over the limit: type %q, %v", frame.Type, err)
	}
	// The two lengths would add up to 1 in 32 bits.
	wrapping := []byte("d\x00\x00\x00\x00\xff\xff\xff\xff\x02\x00\x00\x00x")
	if _, err := Read(reader(wrapping), 10); !errors.Is(err, ErrTooLarge) {
		t.Errorf("with lengths that wrap: %v", err)
	}
}

func TestAFrameCutShortIsNoCleanEnd(t *testing.T) {
	data := Frame{Type: Call, ID: 1, Head: []byte("{}"), Body: []byte("[]")}.Append(nil)
	for size := 1; size < len(data); size++ {
		if _, err := Read(reader(data[:size]), 100); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", size, err)
		}
	}
}

func TestAHeaderAloneReservesLittle(t *testing.T) {
	claim := reader([]byte("c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x3f"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(claim, 1<<30)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 4*growBytes {
		t.Errorf("a claim of a gigabyte took %d bytes: %v", used, err)
	}
}

// FuzzRead checks that whatever is read is within the limit, and is exactly the bytes that came.
func FuzzRead(f *testing.F) {
	f.Add(Frame{Type: Call, ID: 7, Head: []byte(`{"tool":"a"}`), Body: []byte("{}")}.Append(Frame{Type: Ready}.Append(nil)), uint16(100))
	f.Add(bytes.Repeat([]byte{0xff}, 20), uint16(0))
	f.Fuzz(func(t *testing.T, data []byte, limit uint16) {
		var again []byte
		for r := reader(data); ; {
			frame, err := Read(r, int(limit))
			if err != nil {
				if !bytes.HasPrefix(data, again) || errors.Is(err, io.EOF) != (len(again) == len(data)) {
					t.Fatalf("read %d of %d bytes, then: %v", len(again), len(data), err)
				}
				return
			}
			if len(frame.Head)+len(frame.Body) > int(limit) {
				t.Fatalf("a frame is over the limit of %d", limit)
			}
			_ = append(frame.Head, '!') // This must not reach the body.
			again = frame.Append(again)
		}
	})
}
