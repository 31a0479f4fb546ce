# A pushed tag such as v1.2.3 makes a release. To try one: goreleaser release --snapshot --clean
version: 2
project_name: glovebox

before:
  hooks:
    - go run ./release

builds:
  - main: ./cmd/glovebox
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/glovebox/glovebox/internal/cli.release={{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - config.schema.json
      - docs/*
      - src: .build/release/THIRD_PARTY_NOTICES.txt
        strip_parent: true
      - src: .build/release/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: Glovebox maintainers
    homepage: https://github.com/glovebox/glovebox
    license: Apache-2.0
    section: devel
    description: |-
      MCP server that runs agents' scripts in a sandbox
      Glovebox stands in front of other MCP servers. An agent finds the tools that it
      needs and sends Python or TypeScript, which runs in a kernel sandbox.
    # The binary is static, but the CPython that it unpacks is not.
    dependencies: [libc6]
    recommends: [ca-certificates]
    contents:
      - { src: LICENSE, dst: /usr/share/doc/glovebox/copyright }
      - { src: .build/release/THIRD_PARTY_NOTICES.txt, dst: /usr/share/doc/glovebox/THIRD_PARTY_NOTICES.txt }
      - { src: README.md, dst: /usr/share/doc/glovebox/README.md }
      - { src: docs, dst: /usr/share/doc/glovebox/docs, type: tree }
      - { src: config.schema.json, dst: /usr/share/doc/glovebox/config.schema.json }
      - { src: .build/release/completions/glovebox.bash, dst: /usr/share/bash-completion/completions/glovebox }
      - { src: .build/release/completions/_glovebox, dst: /usr/share/zsh/vendor-completions/_glovebox }
      - { src: .build/release/completions/glovebox.fish, dst: /usr/share/fish/vendor_completions.d/glovebox.fish }

checksum:
  name_template: checksums.txt

release:
  prerelease: auto
