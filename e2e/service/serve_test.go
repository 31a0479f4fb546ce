package service_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestADrainFinishesWorkAndRefusesMore(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no SIGTERM to send")
	}
	home, service := start(t)
	waiting := service.Py(deletion)
	stream := service.Events(http.MethodGet, "/v1/runs/"+waiting.Run.ID+"/events", nil)
	replied := make(chan *rig.Response, 1)
	go func() {
		reply, _ := service.Try(http.MethodPost, "/v1/runs", object{"language": "python", "context": home.Path("go"), "timeout_ms": 60000,
			"code": "while not tools.demo.read(path=context, ms=20): pass\n'finished'"})
		replied <- reply
	}()
	rig.Until(t, "the run is under way", func() bool { return len(home.Calls("read")) > 0 })
	_ = service.Process.Process.Signal(syscall.SIGTERM)
	rig.Until(t, "it drains", func() bool { return !service.Ready() })
	service.Get("/health/ready").Is(503, "draining")
	service.Get("/health/live").Is(200)
	for path, body := range map[string]any{"/v1/runs": object{"code": "1"}, "/execute": object{"code": "1"}, "/mcp": executeCode("1", nil)} {
		rig.Equal(t, service.Post(path, body).Is(503).Header.Get("Retry-After"), "1")
	}
	service.Get("/v1/waits").Is(200, waiting.Waits(run.Approval))
	home.Write("go", "on")
	(<-replied).Reply().Gives(`"finished"`)
	for range stream {
	}
	<-service.Exited
	rig.Equal(t, service.ProcessState.ExitCode(), 0)

	again := home.Service()
	again.Post("/v1/waits/"+waiting.Run.Wait.ID, object{"decision": "approve"}).Is(200)
	again.Ended(waiting.Run.ID).Gives(`"deleted"`)
}

func TestANodeWhoseGuestsCannotStartIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	home := rig.New(t)
	home.Configure(object{"python": home.Write("venv/python", "not a program")})
	service := home.Listen(nil)
	rig.Until(t, "the log says why", func() bool {
		return lineWith(jsonLines(t, home.Log()), object{"msg": "not ready", "check": "guests"}) != nil
	})
	rig.Lacks(t, service.As("").Get("/health/ready").Is(503, `"guests":false`, `"store":true`).Body, "venv")
	service.Get("/health/live").Is(200)
	service.Get("/metrics").Is(200, `glovebox_ready{check="guests"} 0`)
}

func TestAClientThatNeverEndsItsHeadersIsCutOff(t *testing.T) {
	t.Parallel()
	service := rig.New(t).Listen(nil)
	service.With("X-Long", strings.Repeat("x", 100<<10)).Get("/health/live").Is(431)
	connection, err := net.Dial("tcp", strings.TrimPrefix(service.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(rig.Patience / 2))
	_, _ = io.WriteString(connection, "GET /health/live HTTP/1.1\r\nHost: localhost\r\n")
	if _, err := io.ReadAll(connection); err != nil {
		t.Fatal(err)
	}
}

func TestTLSFollowsItsFiles(t *testing.T) {
	t.Parallel()
	home := rig.New(t)
	issue := func(serial int64) {
		key, template := newKey(), &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour)}
		certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		private, _ := x509.MarshalPKCS8PrivateKey(key)
		home.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
		home.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	}
	home.Configure(object{"http": object{"tls": object{"cert": home.Path("cert.pem"), "key": home.Path("key.pem")}}})
	rig.Contains(t, home.CLI(2, "serve", "--http", "127.0.0.1:0").Stderr, "http.tls", "cert.pem")
	issue(1)
	service := home.Service()
	id := service.Py("print('over TLS')").OK().Run.ID
	service.Get("/v1/runs/"+id+"/events").Is(200, "over TLS", "event: end")
	service.With("Origin", strings.Replace(service.URL, "https", "http", 1)).Get("/v1/runs").Is(403)
	issue(2)
	rig.Until(t, "the new certificate is served", func() bool {
		service.Client.CloseIdleConnections()
		reply, err := service.Open(http.MethodGet, "/health/live", nil)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		rig.Equal(t, reply.Proto, "HTTP/2.0")
		return reply.TLS.PeerCertificates[0].SerialNumber.Int64() == 2
	})
}
