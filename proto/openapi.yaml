openapi: 3.1.0
info:
  title: Refit
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    The coordinator's API. Every request needs a token, and `x-roles` lists the roles that may make it.
    A `runner` sees and changes only the sandboxes that it made.

    A JSON body may be 1 MiB. An unknown key or query parameter is refused. A reply has every key that
    its schema lists, null where the value is unknown, and later releases may add keys. Times are
    RFC 3339 in UTC. A change is on disk before it is acknowledged. Every error has one shape.

    Only the dashboard's files and `/succession.json` need no token. That is the list in which each of the coordinator's
    past TLS keys signs the next one's hash.

    A list comes in pages: while its `next` is not null, pass that as `cursor`. A filter that names a sandbox, node,
    policy or channel of which there is no trace gets a 404.
servers:
  - url: https://refit.example.com:7440
security:
  - token: []

x-roles:
  - &anyone [viewer, runner, operator, admin]
  - &viewers [viewer, operator, admin]
  - &runners [runner, operator, admin]
  - &operators [operator, admin]
  - &admins [admin]
x-paging:
  - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
  - &cursor {name: cursor, in: query, schema: {type: string}}
x-error: &error {$ref: "#/components/responses/Error"}

paths:
  /v1/status:
    get:
      summary: The fleet at a glance
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Status"}, default: *error}

  /v1/tokens:
    get:
      summary: List API tokens
      x-roles: *admins
      parameters: [*limit, *cursor, {name: role, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Tokens"}, default: *error}
    post:
      summary: Make an API token, whose text cannot be had again
      x-roles: *admins
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, role]
              properties:
                name: &name {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"}
                role: &role {enum: *anyone}
                lifetime_seconds: {type: number, minimum: 1, maximum: 315360000, description: For ever if absent}
      responses: {"201": {$ref: "#/components/responses/NewToken"}, default: *error}
  /v1/tokens/{name}:
    parameters: &named [{name: name, in: path, required: true, schema: *name}]
    delete:
      summary: Revoke an API token, unless it is the last admin token that never expires
      x-roles: *admins
      responses: &removed {"200": {$ref: "#/components/responses/Named"}, default: *error}

  /v1/tokens/{name}/secret:
    parameters: *named
    put:
      summary: Give a token a new secret, which the caller has made; for an admin's, every join token ends too
      x-roles: *admins
      requestBody:
        content: {application/json: {schema: {type: object, required: [sha256], properties: {sha256: {type: string}}}}}
      responses: {"200": {$ref: "#/components/responses/Token"}, default: *error}

  /v1/join-tokens:
    post:
      summary: Make a token with which nodes join
      x-roles: *admins
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                lifetime_seconds: {type: number, minimum: 1, maximum: 2592000, default: 3600}
                uses: {type: integer, minimum: 1, maximum: 100000, default: 1}
      responses: {"201": {$ref: "#/components/responses/JoinToken"}, default: *error}
  /v1/join:
    post:
      summary: Enrol a node; repeating a join that worked is no error
      x-roles: [join]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, link_key, token_sha256]
              properties:
                name: *name
                link_key: {type: string, description: "The node's public CURVE key, in base64"}
                token_sha256: {type: string, description: The hash of the secret that the node will download with}
      responses: {"200": {$ref: "#/components/responses/Joined"}, default: *error}
  /v1/link/quarantine:
    get:
      summary: The link's key and port, also for a node in quarantine, which needs them to hear that it must freeze
      x-roles: [node]
      responses: {"200": {$ref: "#/components/responses/Joined"}, default: *error}
  /v1/link:
    get:
      summary: The link's key and port as they are now
      x-roles: [node]
      responses: {"200": {$ref: "#/components/responses/Joined"}, default: *error}
    put:
      summary: Replace the node's own keys; repeating it with the new token is no error
      x-roles: [node]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [link_key, token_sha256]
              properties: {link_key: {type: string}, token_sha256: {type: string}, round: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Joined"}, default: *error}
  /v1/nodes:
    get:
      summary: List nodes
      x-roles: *viewers
      parameters:
        - *limit
        - *cursor
        - {name: state, in: query, schema: {type: string}}
        - {name: service, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Nodes"}, default: *error}
  /v1/nodes/{name}:
    parameters: *named
    get:
      summary: Show a node
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Node"}, default: *error}
  /v1/nodes/{name}/cordon:
    parameters: *named
    post:
      summary: Place no new sandboxes on a node
      x-roles: *operators
      responses: &one-node {"200": {$ref: "#/components/responses/Node"}, default: *error}
  /v1/nodes/{name}/drain:
    parameters: *named
    post:
      summary: Cordon a node, and drain and stop its sandboxes; that is done when `changing` is 0
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {drain_seconds: &drain {type: number, minimum: 0, maximum: 604800, default: 300}}
      responses: *one-node
  /v1/nodes/{name}/uncordon:
    parameters: *named
    post: {summary: "Put a node in service, and start what its drain stopped", x-roles: *operators, responses: *one-node}
  /v1/nodes/{name}/retire:
    parameters: *named
    post:
      summary: Forget a node's sandboxes and refuse its keys; it must be silent, or have no sandboxes
      x-roles: *operators
      responses: *one-node
  /v1/nodes/{name}/triage:
    parameters: *named
    get:
      summary: What is open on a node's own kernel, by its version alone
      x-roles: *viewers
      parameters:
        - &all {name: all, in: query, description: List closed CVEs too, schema: {type: boolean}}
        - &summary {name: summary, in: query, description: List no CVE, schema: {type: boolean}}
        - &since {name: since, in: query, description: Only the records that are new since then, schema: {type: string}}
        - &verdicts {name: verdict, in: query, description: "List only these, with commas between", schema: {type: string}}
        - &priorities {name: priority, in: query, description: "List only these, with commas between", schema: {type: string}}
        - &remedies {name: remedy, in: query, description: "List only these, with commas between", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Triage"}, default: *error}

  /v1/kernels:
    get:
      summary: List published kernels
      x-roles: *anyone
      parameters: [*limit, *cursor, {name: version, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Kernels"}, default: *error}
    post:
      summary: Publish a bundle of up to 512 MiB; a channel with no kernel takes it at once
      x-roles: *operators
      parameters: [&channel {name: channel, in: query, schema: *name}]
      requestBody: &file {content: {application/octet-stream: {}}}
      responses:
        "200": {$ref: "#/components/responses/Kernel"}
        "201": {$ref: "#/components/responses/Kernel"}
        default: *error
  /v1/kernels/{kernel}/bundle:
    parameters: &kernel
      - name: kernel
        in: path
        required: true
        description: A digest, six or more of its digits, or a version that only one kernel has
        schema: {type: string}
    get:
      summary: Download a bundle
      x-roles: [viewer, operator, admin, node]
      responses: &download {"200": {description: The file, content: {application/octet-stream: {}}}, default: *error}
  /v1/kernels/{kernel}:
    parameters: *kernel
    get:
      summary: Show a kernel
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Kernel"}, default: *error}
  /v1/kernels/{kernel}/revoke:
    parameters: *kernel
    post:
      summary: Forbid a kernel for ever
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [signature]
              properties:
                signature:
                  type: string
                  description: By minisign, over the digest's 64 digits, with the trusted comment "refit kernel revocation v1"
                reason: {type: string, maxLength: 500}
      responses: {"200": {$ref: "#/components/responses/Revoked"}, default: *error}
  /v1/kernels/{kernel}/triage:
    parameters: *kernel
    get:
      summary: What is open on a kernel
      x-roles: *viewers
      parameters:
        - *all
        - *summary
        - *since
        - *verdicts
        - *priorities
        - *remedies
        - {name: against, in: query, description: Another kernel to compare with, schema: {type: string}}
        - {name: by_option, in: query, description: Rank config options, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Triage"}, default: *error}
  /v1/kernels/{kernel}/advice:
    parameters: *kernel
    get:
      summary: Compare the maintained branches for this kernel's configuration
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Advice"}, default: *error}
  /v1/kernels/{kernel}/decisions:
    parameters: *kernel
    post:
      summary: Record the decisions in an OpenVEX document of up to 64 MiB, on this kernel's evidence
      x-roles: *operators
      requestBody: *file
      responses: {"200": {$ref: "#/components/responses/Imported"}, default: *error}
  /v1/wanted-diffs:
    get:
      summary: The commits whose diffs could settle a CVE that is open on a channel's kernel, or on the last one published
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/WantedDiffs"}, default: *error}

  /v1/cves:
    post:
      summary: Track a CVE by hand, or replace what was entered for it
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties:
                id: {type: string}
                title: {type: string, maxLength: 300}
                introduced: {type: string, description: Every version has the bug if this is absent}
                fixed: &strings {type: array, maxItems: 1024, items: {type: string}}
                files: *strings
                commits: *strings
                priority: &priority {enum: [routine, escalation, exploited]}
                disclosed: {type: string}
      responses: &one-cve {"200": {$ref: "#/components/responses/Cve"}, default: *error}
  /v1/cves/{cve}:
    parameters: &cve [{name: cve, in: path, required: true, schema: {type: string}}]
    get: {summary: "A CVE, and its verdict on each kernel", x-roles: *viewers, responses: *one-cve}
    delete: {summary: Remove what was entered by hand, x-roles: *operators, responses: *removed}
  /v1/cves/{cve}/decisions:
    parameters: *cve
    post:
      summary: Record a person's verdict, priority or both
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              properties:
                verdict: {enum: [never-affected, fixed, not-built, affected, review]}
                priority: *priority
                reason: {type: string, maxLength: 1000}
                author: {type: string, maxLength: 200, description: The token's name if absent}
                kernel: {type: string, description: Whose evidence was read; the stable channel's if absent}
      responses: *one-cve
    delete: {summary: Withdraw every decision on a CVE, x-roles: *operators, responses: *one-cve}
  /v1/containments:
    get:
      summary: List the CVEs that were ordered contained
      x-roles: *viewers
      responses: &contained {"200": {$ref: "#/components/responses/Containments"}, default: *error}
  /v1/containments/{cve}:
    parameters: *cve
    put:
      summary: Leave each sandbox that is exposed to a CVE only what a policy also allows, until it is patched
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {policy: {type: string, description: "If absent, the deadline's policy, or else no network"}}
      responses: *contained
    delete: {summary: Lift it, x-roles: *operators, responses: *contained}

  /v1/channels:
    get:
      summary: List channels
      x-roles: *anyone
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Channels"}, default: *error}
    post:
      summary: Make a channel
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: *name, kernel: {type: string}}}
      responses: {"201": {$ref: "#/components/responses/Channel"}, default: *error}
  /v1/channels/{name}:
    parameters: *named
    delete:
      summary: Remove a channel that no sandbox follows
      x-roles: *operators
      responses: *removed

  /v1/images:
    get:
      summary: List images
      x-roles: *anyone
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Images"}, default: *error}
  /v1/images/{name}:
    parameters: *named
    put:
      summary: Import a root filesystem of up to 64 GiB, as a tar or ext4; existing sandboxes keep the one they have
      x-roles: *operators
      requestBody: *file
      responses:
        "200": {$ref: "#/components/responses/Image"}
        "201": {$ref: "#/components/responses/Image"}
        default: *error
    delete:
      summary: Remove an image
      x-roles: *operators
      responses: *removed
  /v1/images/{digest}/data:
    parameters: [{name: digest, in: path, required: true, schema: &digest {type: string, pattern: "^[0-9a-f]{64}$"}}]
    get:
      summary: Download an image that one of the node's sandboxes uses; a Range header resumes it
      x-roles: [node]
      responses: *download

  /v1/sandboxes:
    get:
      summary: List sandboxes
      x-roles: *anyone
      parameters:
        - *limit
        - *cursor
        - {name: state, in: query, schema: {type: string}}
        - {name: health, in: query, schema: {type: string}}
        - &incident {name: incident, in: query, schema: {type: integer}}
        - {name: node, in: query, schema: {type: string}}
        - {name: channel, in: query, schema: {type: string}}
        - {name: may_run, in: query, description: "Those that run this kernel, or are moving to or from it", schema: {type: string}}
        - &selector
          {name: selector, in: query, description: "KEY=VALUE, KEY!=VALUE, KEY or !KEY, with commas", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Sandboxes"}, default: *error}
    post:
      summary: Make a sandbox and start it; repeating a named request gives the same sandbox
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: *name
                image: {type: string, default: default}
                channel: {type: string, default: stable}
                policy: {type: string, description: "If absent, the one named default; with none it reaches nothing"}
                cpus: {type: integer, minimum: 1, maximum: 64, default: 1}
                memory_mib: {type: integer, minimum: 96, maximum: 1048576}
                disk_mib: {type: integer, minimum: 16, maximum: 1048576}
                labels: &labels {type: object, additionalProperties: {type: string}}
                ttl_seconds: &ttl {type: number, description: Remove it this long from now; 0 for never}
                command: &texts {type: array, items: {type: string}}
                health: *texts
                pre_stop: *texts
                environment: *labels
                secrets: *texts
                budget: &budget
                  type: object
                  description: For requests that use a secret. A limit that is null is lifted.
                  properties:
                    requests: {type: [integer, "null"]}
                    bytes: {type: [integer, "null"], description: "Of bodies, both ways"}
                    money: {type: [number, "null"], description: In the unit of the secrets' prices}
                task_budget: *budget
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        "201": {$ref: "#/components/responses/Sandbox"}
        default: *error
  /v1/sandboxes/{name}:
    parameters: *named
    get:
      summary: Show a sandbox
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Sandbox"}, default: *error}
    patch:
      summary: Change a sandbox; one that changes channel moves to that channel's kernel
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                {channel: *name, policy: *name, labels: *labels, remove_labels: *texts, ttl_seconds: *ttl,
                 add_secrets: *texts, remove_secrets: *texts, budget: *budget, task_budget: *budget,
                 allow_reopen: {type: boolean, description: Needed where the channel's kernel is older than the sandbox's}}
      responses: {"200": {$ref: "#/components/responses/Sandbox"}, default: *error}
    delete:
      summary: Stop a sandbox and delete its disk
      x-roles: *runners
      responses: &ordered {"202": {$ref: "#/components/responses/Sandbox"}, default: *error}
  /v1/sandboxes/{name}/start:
    parameters: *named
    post: {summary: Boot a stopped or failed sandbox, x-roles: *runners, responses: *ordered}
  /v1/sandboxes/{name}/stop:
    parameters: *named
    post: {summary: Stop a sandbox and keep its disk, x-roles: *runners, responses: *ordered}
  /v1/sandboxes/{name}/reboot:
    parameters: *named
    post: {summary: "Reboot a sandbox onto its channel's kernel", x-roles: *runners, responses: *ordered}
  /v1/sandboxes/{name}/hold:
    parameters: *named
    post:
      summary: Have a drain wait, up to its deadline, while the sandbox goes on taking commands
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [seconds]
              properties: {seconds: {type: number, maximum: 604800, description: From now; 0 ends the hold}}
      responses: {"200": {$ref: "#/components/responses/Sandbox"}, default: *error}
  /v1/sandboxes/{name}/exec:
    parameters: *named
    post:
      summary: Run a command; unless it is detached, closing the connection kills it
      description: It waits for a sandbox that is starting or swapping. With its environment it may be 128 KiB.
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [command]
              properties:
                command: *texts
                environment: *labels
                folder: {type: string, description: The user's home if absent}
                user: {type: string, description: "USER[:GROUP], by name or number; root if absent"}
                timeout_seconds: {type: number}
                stdin: {type: boolean, description: Keep its input open for the stdin route}
                terminal: {type: boolean}
                rows: &extent {type: integer, minimum: 1, maximum: 65535}
                columns: *extent
                detach: {type: boolean, description: Answer at once with the task's id}
      responses:
        "200":
          description: Events; or for a detached command, its task
          content:
            application/json: &task {schema: {type: object, properties: {task: {type: string}}}}
            application/x-ndjson: &events
              schema:
                description: >-
                  An object a line. The first has `task`, and the last `exit_status` or `error`, whose code is
                  `timeout`, `interrupted` or `failed`. An empty one keeps the connection alive.
                type: object
                properties:
                  task: {type: string}
                  stdout: {type: string, contentEncoding: base64}
                  stderr: {type: string, contentEncoding: base64}
                  exit_status: {type: [integer, "null"], description: Null unless `state` is absent or `exited`}
                  state:
                    description: >-
                      Of a detached task, in the last object of its logs without `follow`. It is `unknown` while the
                      sandbox runs the refit-init of Refit 0.1.0.
                    enum: [running, exited, interrupted, unknown]
                  error: {}
        default: *error
  /v1/sandboxes/{name}/connect:
    parameters: *named
    post:
      summary: Connect to a port on the sandbox's loopback; the connection is a task's input and output
      x-roles: *runners
      requestBody: {content: {application/json: {schema: {type: object, required: [port], properties: {port: *extent}}}}}
      responses: &streamed {"200": {description: Events, content: {application/x-ndjson: *events}}, default: *error}
  /v1/sandboxes/{name}/tasks/{task}/stdin:
    parameters: &of-task
      - {name: name, in: path, required: true, schema: *name}
      - {name: task, in: path, required: true, description: "An id; or command, health or pre_stop", schema: *name}
    put:
      summary: Stream input to an attached task
      x-roles: *runners
      parameters: [{name: end, in: query, description: Close its input afterwards, schema: {type: boolean, default: true}}]
      requestBody: *file
      responses: &sent
        "200":
          description: How many bytes came
          content: {application/json: {schema: {type: object, properties: {size: {type: integer}}}}}
        default: *error
  /v1/sandboxes/{name}/tasks/{task}/resize:
    parameters: *of-task
    post:
      summary: Resize an attached task's terminal
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [rows, columns], properties: {rows: *extent, columns: *extent}}
      responses: &done {"200": {description: The task, content: {application/json: *task}}, default: *error}
  /v1/sandboxes/{name}/tasks/{task}/signal:
    parameters: *of-task
    post:
      summary: Signal a task's process group
      x-roles: *runners
      requestBody:
        content: {application/json: {schema: {type: object, properties: {signal: {type: string, default: TERM}}}}}
      responses: *done
  /v1/sandboxes/{name}/tasks/{task}/logs:
    parameters: *of-task
    get:
      summary: A detached task's output
      x-roles: *runners
      parameters: [{name: follow, in: query, description: Go on to its end and its status, schema: {type: boolean}}]
      responses: *streamed
  /v1/sandboxes/{name}/tasks/{task}/wait:
    parameters: *of-task
    get: {summary: Wait for a detached task's exit status, x-roles: *runners, responses: *streamed}
  /v1/sandboxes/{name}/files:
    parameters:
      - {name: name, in: path, required: true, schema: *name}
      - {name: path, in: query, required: true, schema: {type: string}}
      - {name: format, in: query, description: One file as it is or an uncompressed tar, schema: {enum: [file, tar]}}
      - {name: user, in: query, description: Whom to be in the sandbox, schema: {type: string}}
    get:
      summary: Copy out of a sandbox; a failure part way breaks the connection off
      description: >-
        The guest writes the tar, so unpack it as you would any stranger's. It lists each FIFO, socket and device
        as a FIFO with no permissions.
      x-roles: *runners
      responses: *download
    put:
      summary: Copy into a sandbox; a tar is unpacked in the folder `path`
      x-roles: *runners
      parameters:
        - name: name
          in: query
          description: The tar holds one file or folder of this name, which becomes `path` unless that is a folder
          schema: {type: string}
      requestBody: *file
      responses: *sent

  /v1/policies:
    get:
      summary: List policies
      x-roles: *anyone
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Policies"}, default: *error}
  /v1/policies/{name}:
    parameters: *named
    get:
      summary: Show a policy, in its normal form
      x-roles: *anyone
      responses: {"200": &one-policy {$ref: "#/components/responses/Policy"}, default: *error}
    put:
      summary: Store a policy, and change the sandboxes that use it
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: &policy
                name: *name
                mode: {enum: [enforce, audit]}
                allow: *texts
                deny: *texts
                bandwidth: {type: [string, "null"]}
                connections: {type: integer, default: 1024}
                connections_per_second: {type: integer, default: 200}
                queries_per_second: {type: integer, default: 500}
      responses: {"200": *one-policy, "201": *one-policy, default: *error}
    delete: {summary: Remove a policy that no sandbox uses, x-roles: *operators, responses: *removed}
  /v1/traffic:
    get:
      summary: The gateways' decisions, folded, the newest first
      x-roles: *anyone
      parameters:
        - *limit
        - *cursor
        - {name: sandbox, in: query, schema: *name}
        - {name: policy, in: query, schema: *name}
        - {name: outcome, in: query, schema: &outcome {enum: [denied, allowed, audited]}}
        - {name: since, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Traffic"}, default: *error}

  /v1/secrets:
    get:
      summary: List secrets; a runner sees those that it may attach. No reply holds a value.
      x-roles: *anyone
      parameters: [*limit, *cursor, {name: state, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Secrets"}, default: *error}
  /v1/secrets/{name}:
    parameters: *named
    get:
      summary: Show a secret, and which nodes have its current version
      x-roles: *anyone
      responses: &one-secret {"200": &secret-reply {$ref: "#/components/responses/Secret"}, default: *error}
    put:
      summary: Store a secret with all its terms. The value may be left out unless the secret or a host is new.
      x-roles: *admins
      requestBody: &secret-body
        content:
          application/json:
            schema:
              type: object
              properties:
                value: &value {type: string, pattern: "^[!-~]{8,4096}$", writeOnly: true}
                <<: &terms
                  key_id: &key-id {type: [string, "null"], description: What its provider calls this key}
                  attach: {type: array, items: *name, description: "API tokens; if none, any operator's"}
                  variable: {type: string, description: Where a task finds its token}
                  hosts: {type: array, items: {type: string}, maxItems: 8, description: "Each NAME or NAME:PORT"}
                  methods: *texts
                  paths: *texts
                  header: {type: [string, "null"], description: "One that carries the key, beside the usual ones"}
                  token_seconds: {type: number, minimum: 5, maximum: 604800, default: 3600}
                  free: {type: boolean, description: Its requests cost no money}
                  free_fields: *texts
                  prices:
                    type: object
                    description: By model, or by the start of its name and "*". Each is for a million tokens.
                    additionalProperties:
                      type: object
                      required: [input, output]
                      properties:
                        input: {type: number}
                        output: {type: number}
                        cache_write: {type: number, description: Twice the input's if absent}
                        cache_read: {type: number, description: The input's if absent}
                        context: {type: integer, default: 1050000}
                        max_output: {type: integer, default: 128000}
                        long_context: {type: integer, description: "If absent, 272000 for OpenAI's APIs and none for others"}
                        long_input: {type: number, description: Above long_context; twice the input's if absent}
                        long_output: {type: number, description: Above long_context; 1.5 times the output's if absent}
      responses: {"200": *secret-reply, "201": *secret-reply, default: *error}
    patch: {summary: Change only the keys given, x-roles: *admins, requestBody: *secret-body, responses: *one-secret}
    delete: {summary: Remove a secret that no sandbox has, x-roles: *admins, responses: *removed}
  /v1/secrets/{name}/rotate:
    parameters: *named
    post:
      summary: Replace the value, which also ends a revocation; repeating it within an hour gives the same answer
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [value], properties: {value: *value, key_id: *key-id}}
      responses: *one-secret
  /v1/secrets/{name}/revoke:
    parameters: *named
    post: {summary: Erase the value and cut requests in flight, x-roles: *operators, responses: *one-secret}
  /v1/secrets/{name}/revoked-upstream:
    parameters: *named
    post:
      summary: Record that an earlier key is revoked at its provider
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {version: {type: integer, description: All earlier ones if absent}}}
      responses: *one-secret
  /v1/alarms:
    get:
      summary: Alarms, folded by sandbox and kind, the latest first
      x-roles: *viewers
      parameters:
        - *limit
        - *cursor
        - {name: kind, in: query, schema: {type: string}}
        - {name: sandbox, in: query, schema: {type: string}}
        - {name: node, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Alarms"}, default: *error}
    post:
      summary: Raise an alarm, as autopilot does
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [kind, subject, detail]
              properties:
                kind: {enum: [autopilot-failed, end-of-life]}
                subject: {type: string, maxLength: 128}
                detail: {type: string, maxLength: 2048}
      responses: {"201": {$ref: "#/components/responses/Named"}, default: *error}

  /v1/rollouts:
    get:
      summary: List rollouts
      x-roles: *viewers
      parameters:
        - *limit
        - *cursor
        - {name: state, in: query, schema: {type: string}}
        - {name: channel, in: query, schema: {type: string}}
        - {name: newest_first, in: query, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Rollouts"}, default: *error}
    post:
      summary: Move a channel to a kernel, taking over from any rollout under way on it
      x-roles: *operators
      requestBody: &proposal
        content:
          application/json:
            schema:
              type: object
              properties:
                kernel: {type: string, description: Required unless `vmm` is set}
                vmm: {type: boolean, description: Move those on an older VMM or refit-init than their node has now}
                channel: {type: string, default: stable}
                waves: {type: string, default: "1,10%,50%,100%"}
                soak_seconds: {type: number, minimum: 0, maximum: 604800, default: 60}
                drain_seconds: *drain
                health_timeout_seconds: {type: number, minimum: 1, maximum: 86400, default: 300}
                max_unavailable: {type: string, default: "25%", description: "A count, or a share of the whole fleet"}
                max_per_node: {type: integer, minimum: 1, maximum: 1000, default: 4}
                group_label: *name
                max_per_group: {type: integer, minimum: 1, default: 1}
                max_failures: {type: string, default: "5%", description: "A count, or a share of those tried so far"}
                auto_rollback: {type: boolean, default: true}
                windows: {type: array, maxItems: 16, items: {type: string}, description: The coordinator's if absent}
                emergency: {type: boolean}
                allow_reopen: {type: boolean}
                retry: {type: boolean, description: Take a kernel that an earlier rollout found bad}
      responses: {"201": {$ref: "#/components/responses/Rollout"}, default: *error}
  /v1/rollout-plans:
    post:
      summary: What a rollout would do; it changes nothing
      x-roles: *viewers
      requestBody: *proposal
      responses: {"200": {$ref: "#/components/responses/Plan"}, default: *error}
  /v1/rollouts/{id}:
    parameters: &rollout [{name: id, in: path, required: true, description: A number or `latest`, schema: {type: string}}]
    get:
      summary: Show a rollout
      x-roles: *viewers
      responses: &one-rollout {"200": {$ref: "#/components/responses/Rollout"}, default: *error}
  /v1/rollouts/{id}/pause:
    parameters: *rollout
    post: {summary: Begin no more moves for now, x-roles: *operators, responses: *one-rollout}
  /v1/rollouts/{id}/resume:
    parameters: *rollout
    post: {summary: Go on, x-roles: *operators, responses: *one-rollout}
  /v1/rollouts/{id}/abort:
    parameters: *rollout
    post: {summary: Move no more sandboxes, x-roles: *operators, responses: *one-rollout}
  /v1/rollouts/{id}/rollback:
    parameters: *rollout
    post: {summary: "Take its sandboxes back, if it is its channel's latest", x-roles: *operators, responses: *one-rollout}

  /v1/events:
    get:
      summary: Up to 1000 events in order, or a stream of them
      description: >-
        At least the last 100,000 are kept. A stream starts with a line `{"after": ID}`, and has `{}` when there is
        nothing to say. To resume it, pass the last id that was seen.
      x-roles: *anyone
      parameters:
        - {name: after, in: query, description: "If absent, the newest; or a stream from now on", schema: {type: integer}}
        - {name: follow, in: query, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Events"}, default: *error}

  /v1/feeds:
    get:
      summary: List feeds
      x-roles: *viewers
      parameters: [*limit, *cursor, {name: kind, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Feeds"}, default: *error}
    post:
      summary: Add a feed that the coordinator fetches
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, url]
              properties:
                name: *name
                url: {type: string}
                kind: &kind {enum: [auto, records, changelog, dates, exploited, disclosures, diffs]}
      responses: &feed {"200": {$ref: "#/components/responses/Feed"}, default: *error}
  /v1/feeds/{name}:
    parameters: *named
    put:
      summary: Upload a feed of up to 2 GiB
      x-roles: *operators
      parameters: [{name: kind, in: query, schema: *kind}]
      requestBody: *file
      responses: *feed
    delete:
      summary: Remove a feed
      x-roles: *operators
      responses: *removed
  /v1/feeds/{name}/sync:
    parameters: *named
    post: {summary: Fetch a feed now, x-roles: *operators, responses: *feed}

  /v1/coverage:
    get:
      summary: The share of running sandboxes on each kernel and VMM at the period's end, and their counts over it
      x-roles: *viewers
      parameters: &question
        - *channel
        - *selector
        - &clock {name: clock, in: query, schema: &clocks {enum: [upstream, branch, disclosure]}}
        - &from {name: from, in: query, description: A date or a time, schema: {type: string}}
        - &to {name: to, in: query, description: "Now if absent; a date includes that day", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/KernelShares"}, default: *error}
  /v1/coverage/{cve}:
    parameters: *cve
    get:
      summary: One CVE's way from upstream to the whole fleet
      x-roles: *viewers
      parameters: *question
      responses: {"200": {$ref: "#/components/responses/Coverage"}, default: *error}
  /v1/latency:
    get:
      summary: The figures for a period, and the CVEs behind them; docs/latency.md defines each
      x-roles: *viewers
      parameters:
        - *channel
        - *selector
        - *clock
        - *from
        - *to
        - {name: priority, in: query, schema: *priority}
        - {name: rollout, in: query, description: Only the CVEs that it closes, schema: {type: string}}
        - {name: groups, in: query, description: "`false` leaves `by_channel` and `by_label` empty", schema: {type: boolean}}
        - name: state
          in: query
          description: List only these CVEs
          schema: &fix-state {enum: [unexposed, open, closed, dismissed, vacated]}
        - {name: limit, in: query, description: List at most this many; all if absent, schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Latency"}, default: *error}

  /v1/incidents:
    get:
      summary: List incidents and drills, the latest first
      x-roles: *viewers
      parameters:
        - *limit
        - *cursor
        - {name: state, in: query, schema: {enum: [open, closed]}}
        - {name: drill, in: query, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Incidents"}, default: *error}
    post:
      summary: Open an incident
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {title: {type: string, maxLength: 300}}}}}
      responses: &new-in-incident {"201": {$ref: "#/components/responses/Incident"}, default: *error}
  /v1/incidents/{id}:
    parameters: *rollout
    get:
      summary: Show an incident; the audit log has its timeline
      x-roles: *viewers
      responses: &one-incident {"200": {$ref: "#/components/responses/Incident"}, default: *error}
  /v1/incidents/{id}/notes:
    parameters: *rollout
    post:
      summary: Add to its timeline
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {text: &note {type: string, maxLength: 4096}}}}}
      responses: *new-in-incident
  /v1/incidents/{id}/close:
    parameters: *rollout
    post:
      summary: Close it, once it has no sandbox in quarantine
      x-roles: *operators
      requestBody: {content: {application/json: {schema: {type: object, properties: {resolution: *note}}}}}
      responses: *one-incident
  /v1/quarantines:
    post:
      summary: Cut off and freeze one sandbox, those that a selector picks now, or a node with all of its own
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: &targets
                sandbox: *name
                selector: {type: string}
                node: *name
                reason: {type: string, maxLength: 300}
                incident: &which-incident {type: integer, description: "If absent, the latest that is open, or a new one"}
      responses: &targeted {"200": {$ref: "#/components/responses/Targets"}, default: *error}
  /v1/releases:
    post:
      summary: End a quarantine; naming only an incident releases all of its sandboxes
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {<<: *targets, stopped: {type: boolean}}}}}
      responses: *targeted
  /v1/sandboxes/{name}/exhibits/{exhibit}:
    parameters:
      - {name: name, in: path, required: true, schema: *name}
      - {name: exhibit, in: path, required: true, schema: {enum: [disk, console]}}
    get:
      summary: Up to 1 MiB of a frozen sandbox's disk or console, from the next data at or after the offset
      x-roles: *operators
      parameters: [{name: offset, in: query, schema: {type: integer}}]
      responses: {"200": {$ref: "#/components/responses/Exhibit"}, default: *error}

  /v1/rotations:
    get:
      summary: List rotations of credentials, the latest first
      x-roles: *viewers
      parameters: [*limit, *cursor, *incident]
      responses: {"200": {$ref: "#/components/responses/Rotations"}, default: *error}
    post:
      summary: Begin one, or give the like one that was begun in the last day and never ended
      description: With none of `all`, `only` and `node`, it is of the secrets that the incident exposed.
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                all: {type: boolean, description: It needs an admin}
                only:
                  type: array
                  description: All but secrets and task-tokens need an admin
                  items: &credential
                    enum: [at-rest-key, certificate, link-key, api-tokens, node-keys, broker-ca, task-tokens, secrets]
                node: *name
                incident: *which-incident
                dry_run: {type: boolean}
      responses: {"200": &rotation {$ref: "#/components/responses/Rotation"}, "201": *rotation, default: *error}
  /v1/rotations/{id}:
    parameters: &numbered [{name: id, in: path, required: true, schema: {type: integer}}]
    get: {summary: Show one, x-roles: *viewers, responses: &one-rotation {"200": *rotation, default: *error}}
  /v1/rotations/{id}/end:
    parameters: *numbered
    post: {summary: Say that its command has done what it could, x-roles: *operators, responses: *one-rotation}
  /v1/rotations/{id}/secrets/{name}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
      - {name: name, in: path, required: true, schema: *name}
    post:
      summary: Record a step at a secret's provider
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {step: {enum: [minting, revoked-upstream]}, key_id: {type: string}}}
      responses: *one-rotation

  /v1/drills:
    post:
      summary: Set up a drill, with its decoys and its two sandboxes; it is cleared away after 15 minutes
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {node: *name, image: *name, channel: *name}}}}
      responses: {"201": {$ref: "#/components/responses/Drill"}, default: *error}
  /v1/drills/{id}/decoys:
    parameters: *rollout
    get:
      summary: What has reached its decoys
      x-roles: *operators
      responses: {"200": {$ref: "#/components/responses/Decoys"}, default: *error}
  /v1/drills/{id}/probe:
    parameters: *rollout
    post:
      summary: Run the probe in a VMM's jail on its node
      x-roles: *operators
      responses: {"200": {$ref: "#/components/responses/Probe"}, default: *error}
  /v1/drills/{id}/end:
    parameters: *rollout
    post:
      summary: Keep its result, and clear it away
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {summary: *note, result: {description: Up to 64 KiB}}}}}
      responses: *one-incident

  /v1/audit:
    get:
      summary: Entries of the audit log, in order; docs/incidents.md says how they are chained
      x-roles: *viewers
      parameters: [*limit, *incident, {name: after, in: query, schema: {type: integer}}]
      responses: {"200": {$ref: "#/components/responses/Audit"}, default: *error}
  /v1/posture:
    get:
      summary: How many nodes and sandboxes lack each safeguard
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Posture"}, default: *error}

  /v1/backup:
    get:
      summary: A consistent copy of the coordinator's state, with its keys, as a tar under zstd
      x-roles: *admins
      responses: *download

  /v1/webhooks:
    get:
      summary: How the webhooks in the coordinator's configuration are faring
      x-roles: *viewers
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Webhooks"}, default: *error}
  /v1/session:
    get:
      summary: The name of the caller's token
      x-roles: *viewers
      responses: &named-reply {"200": {$ref: "#/components/responses/Named"}, default: *error}
    post:
      summary: Set a cookie that reads as a viewer for seven days, or until the token ends
      x-roles: *viewers
      responses: *named-reply
    delete: {summary: Clear it, x-roles: *viewers, responses: *named-reply}
  /metrics:
    get:
      summary: For Prometheus
      x-roles: *viewers
      responses: {"200": {description: The metrics, content: {text/plain: {}}}, default: *error}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  schemas:
    Text: &text {type: string}
    TextOrNull: &maybe {type: [string, "null"]}
    Count: &count {type: integer, minimum: 0}
    NumberOrNull: &figure {type: [number, "null"]}
    Time: &time {type: [string, "null"], format: date-time}

    Token: &Token
      type: object
      properties: {name: *name, role: *role, created: *time, expires: *time}
    Node: &Node
      type: object
      properties:
        name: *name
        state: {enum: [online, silent, connecting]}
        accelerator: &accelerator {enum: [undecided, kvm, emulation, unusable]}
        service: {enum: [in-service, cordoned, drained, quarantined, retired]}
        version: *maybe
        host_kernel: *maybe
        vmm: *maybe
        vmm_digest: *maybe
        joined: *time
        sandboxes: *count
        running: *count
        changing: {type: integer, description: Sandboxes that are starting or stopping}
        on_older_vmm: *count
        cpus: *count
        cpus_used: *count
        spares: *count
        memory_mib: *count
        memory_mib_used: *count
        kernels: {type: array, items: *digest, description: Those that it has verified and holds ready}
        warnings: *texts
    Kernel: &Kernel
      type: object
      properties:
        digest: *digest
        version: *text
        release: *text
        signer: *text
        built: *time
        published: *time
        sandboxes: *count
        current_on: *texts
        source_version: *maybe
        overdue_cves: *count
        failed_in_rollout: *figure
        revoked: *time
        revocation_reason: *maybe
    KernelName: &KernelName
      type: [object, "null"]
      properties: {digest: *digest, release: *text}
    Channel: &Channel
      type: object
      properties: {name: *name, kernel: *KernelName, target: *KernelName, rollout: *figure}
    Image: &Image
      type: object
      properties: {name: *name, digest: *digest, size: *count, imported: *time}
    Sandbox: &Sandbox
      type: object
      properties:
        name: *name
        id: *text
        state: {enum: [starting, running, swapping, stopping, stopped, failed, removing, freezing, frozen]}
        incident: {type: [integer, "null"], description: Under which it is in quarantine}
        detail: *maybe
        node: *name
        node_silent: {type: boolean}
        health: {enum: [null, starting, healthy, unhealthy, not-answering]}
        vmm: *maybe
        policy: *maybe
        command: {type: [array, "null"], items: *text}
        expires: *time
        held_until: *time
        busy: {type: boolean, description: It has run a command in the last ten seconds}
        contained_for: {type: [string, "null"], description: A CVE for which its policy is narrowed}
        accelerator: *accelerator
        channel: *name
        image: *name
        kernel: *KernelName
        moving_to: *KernelName
        move_error: *maybe
        cpus: *count
        memory_mib: *count
        disk_mib: *count
        labels: *labels
        secrets: *texts
        budget: *budget
        task_budget: *budget
        spent:
          type: object
          properties:
            requests: *count
            bytes: *count
            money: {type: number}
            estimated: {type: boolean, description: Some of the money is not what a provider reported}
        created: *time
    Secret: &Secret
      type: object
      properties:
        <<: *terms
        name: *name
        state: {enum: [active, revoked, unreadable]}
        version: *count
        old_key_id: *maybe
        unrevoked_keys: {type: integer, description: Earlier keys that are not known to be revoked at their provider}
        sandboxes: {type: integer, description: Those that have it and are not stopped}
        author: *text
        changed: *time
        nodes:
          type: object
          description: Those that need it or still hold it, and how far its last change has got
          properties:
            total: *count
            confirmed: *count
            seconds_to_percent: {type: object, properties: {"50": *figure, "95": *figure, "100": *figure}}
            missing:
              type: array
              maxItems: 100
              items: {type: object, properties: {node: *name, silent: {type: boolean}, lease_ends: *time}}
    Alarm: &Alarm
      type: object
      properties:
        kind:
          enum: [foreign-token, decoy-used, vmm-killed, denial-burst,
                 rollout-halted, rolled-back, left-behind, deadline-missed, unknown-kernel, name-clash, stale-key,
                 backup-outdated, autopilot-failed, end-of-life]
        subject: *text
        sandbox: *maybe
        node: *maybe
        detail: *text
        count: *count
        drill: {type: boolean}
        first: *time
        last: *time
    Event: &Event
      type: object
      properties:
        id: *count
        time: *time
        kind: {enum: [drain-started, drain-cancelled, rebooted, rollout-started, rollout-ended, kernel-revoked, alarm]}
        subject: {type: string, description: "For a drain or a reboot, the sandbox's name"}
        detail: *text
        deadline: *time
    Policy: &Policy
      type: object
      required: [name, mode, allow, deny, bandwidth, connections, connections_per_second, queries_per_second, sandboxes,
                 author, applied]
      properties:
        <<: *policy
        sandboxes: *count
        on_silent_nodes: {type: integer, description: "In the reply to a PUT: those of them that cannot be told yet"}
        author: *text
        applied: *time
    TrafficEntry: &TrafficEntry
      type: object
      properties:
        sandbox: *name
        policy: *maybe
        host: *text
        port: {type: [integer, "null"], description: Null for a lookup}
        outcome: *outcome
        rule: *text
        count: *count
        bytes_sent: *count
        bytes_received: *count
        first: *time
        last: *time
    RolloutTerms: &RolloutTerms
      type: object
      properties: &rollout-terms
        channel: *name
        from: *KernelName
        to: *KernelName
        vmm: {type: boolean}
        waves: *text
        max_unavailable: *text
        max_per_node: *count
        group_label: *maybe
        max_per_group: *count
        max_failures: *text
        windows: *maybe
        emergency: {type: boolean}
        auto_rollback: {type: boolean}
        soak_seconds: *figure
        drain_seconds: *figure
        health_timeout_seconds: *figure
    Rollout: &Rollout
      type: object
      properties:
        <<: *rollout-terms
        id: *count
        state: {enum: [staging, moving, paused, rolling-back, done, halted, aborted, superseded, rolled-back]}
        detail: {type: [string, "null"], description: "What it waits for, or why it ended"}
        rollback_cause: *maybe
        wave: *count
        wave_count: *count
        moved: {type: integer, description: "Of `total`; in a rollback, those that are back"}
        total: *count
        failures: *count
        last_failure: *maybe
        left_behind: *count
        author: *text
        started: *time
        reached: {type: object, properties: {p50: *time, p95: *time, p100: *time}}
        ended: *time
    Feed: &Feed
      type: object
      properties:
        name: *name
        kind: *kind
        url: *maybe
        revision: *maybe
        records: *count
        kept: {type: integer, description: How many CVEs have vanished from the source and are kept}
        synced: *time
        as_of: *time
        stale: {type: boolean}
        error: *maybe
        defects: *texts
    Verdict: &verdict {enum: [rejected, never-affected, fixed, not-built, affected, review]}
    Remedy: &remedy
      description: What can be done about an open CVE; null for a closed one
      enum: [update, branch, none, null]
    RemedyCounts: &RemedyCounts
      type: [object, "null"]
      description: The CVEs that are known to be open. With no records, a count of none is null.
      properties: {update: *figure, branch: *figure, none: *figure}
    Reach: &reach {enum: [user, network, root, hardware, unknown]}
    Decision: &Decision
      type: [object, "null"]
      properties:
        verdict: *verdict
        priority: *priority
        reason: *text
        author: *text
        token: *maybe
        time: *time
        evidence: {type: string, description: A hash of the facts that it was made on}
    JudgedKernel: &JudgedKernel {type: object, properties: {version: *text, release: *maybe, digest: *maybe}}
    Judgement: &Judgement
      type: object
      properties: &judgement
        id: *text
        verdict: *verdict
        priority: *priority
        reason: *text
        priority_reason: *text
        remedy: *remedy
        remedy_release: {type: [string, "null"], description: A release that is free of the bug}
        built_in: {enum: [confirmed, likely, doubtful, null]}
        reach: *reach
        fixed_in: *maybe
        title: *maybe
        score: &score {type: [number, "null"]}
        disclosed: *time
        decision: *Decision
        lapsed_decision: *Decision
    Triage: &Triage
      type: object
      properties:
        kernel: *JudgedKernel
        approximate: {type: boolean, description: It is a host's kernel}
        since: *time
        records_as_of: *time
        open_by_remedy: *RemedyCounts
        summary: {type: object, propertyNames: *verdict, additionalProperties: *count}
        open_by_priority:
          type: object
          description: A count is null where none was found and the data at hand cannot rule any out
          propertyNames: *priority
          additionalProperties: *figure
        unknown_priorities:
          type: object
          description: For each priority of which more may be open than are counted, why
          propertyNames: *priority
          additionalProperties: *text
        dismissed_by_people: *count
        unknown: {type: array, items: *verdict, description: Verdicts that the data at hand cannot give}
        warnings: *texts
        upgrade:
          type: [object, "null"]
          description: From the older of the two kernels to the newer
          properties:
            from: *JudgedKernel
            to: *JudgedKernel
            closes: &judgements {type: array, items: *Judgement, description: The most dangerous first}
            opens: *judgements
        options: &options
          type: [array, "null"]
          items: {type: object, properties: {option: *text, open: *count, urgent: *count, cves: *texts}}
        cves: *judgements
    Cve: &Cve
      type: object
      properties:
        id: *text
        title: *maybe
        priority: *priority
        priority_reason: *text
        cvss: *maybe
        score: *score
        disclosed: *time
        added_by_hand: {type: boolean}
        reach: *reach
        records_as_of: *time
        files: *texts
        ranges: {type: array, items: {type: object, properties: {introduced: *maybe, fixed: *maybe, commit: *maybe}}}
        decisions: {type: array, items: *Decision}
        kernels: {type: array, items: {type: object, properties: {<<: *judgement, kernel: *JudgedKernel}}}
        warnings: *texts
    Date: &Date
      type: object
      properties:
        time: *time
        source: *maybe
        version: *maybe
        at_latest: {type: boolean, description: It happened then or earlier}
    Milestone: &Milestone
      type: object
      properties:
        time: *time
        seconds: *figure
        ahead: {type: boolean, description: It came before the clock started}
    Timeline: &Timeline
      type: object
      properties: &timeline
        id: *text
        title: *maybe
        covered: *count
        total: *count
        percent: *figure
        clock: *clocks
        upstream: *Date
        branch: *Date
        disclosure: *Date
        built: *Date
        published: *Date
        coverage: &milestones {type: object, properties: {p50: *Milestone, p95: *Milestone, p100: *Milestone}}
        priority: *priority
        state: *fix-state
        remedy: *remedy
        older_than_fleet: {type: boolean}
        age_seconds: *figure
        deadline: *time
        overdue: {type: boolean}
        exposure_sandbox_hours: *figure
        exposed_again:
          type: [object, "null"]
          description: The last exposure on a channel that never had the fix, after the fix had covered the fleet
          properties: {from: *time, to: *time}
        stage_seconds: &stages
          type: [object, "null"]
          properties: {backport: *figure, building: *figure, waiting: *figure, rolling: *figure}
    Summary: &Summary
      type: object
      properties: &figures
        latency: &spread
          type: object
          properties: {sample: *count, median_seconds: *figure, p95_seconds: *figure, worst_seconds: *figure}
        at_least: {type: integer, description: "Of the sample, those whose start is known only at the latest"}
        mean_stage_seconds: *stages
        since_published: *spread
        closed: *count
        older_than_fleet: *count
        undated: *count
        dismissed: *count
        vacated: {type: integer, description: Still open when the last sandbox left}
        exposed_again: *count
        open_is_complete:
          type: boolean
          description: If false the feeds are incomplete, so counts of what is open are lower bounds, or null in place of 0
        feeds_are_stale: {type: boolean, description: "The feeds are there, and that is why they are incomplete"}
        open: &bound {type: [integer, "null"]}
        overdue: *bound
        by_remedy:
          type: object
          description: >
            Of the CVEs that the feeds know. A CVE counts under its easiest remedy, and a sandbox under each that some
            CVE on its kernel has.
          properties:
            update: &remedied {type: object, properties: {open: *bound, sandboxes: *bound}}
            branch: *remedied
            none: *remedied
        oldest_open: *maybe
        oldest_open_seconds: *figure
        before_disclosure: &part {type: object, properties: {count: *count, of: *count, percent: *figure}}
        within_deadline: *part
        exposure: {type: object, properties: {sandboxes: *bound, of: *count, sandbox_hours: *figure}}
    Incident: &Incident
      type: object
      properties:
        id: *count
        title: *text
        state: {enum: [open, closed]}
        drill: {type: boolean}
        author: *text
        opened: *time
        closed: *time
        resolution: *maybe
        quarantined: *count
        frozen: *count
        nodes: *texts
        secrets: *texts
        result: {description: "A drill's, as `refit drill --json` gives it; or null"}
    Rotation: &Rotation
      type: object
      properties:
        id: *figure
        incident: *figure
        node: *maybe
        revokes_first: {type: boolean}
        resumed: {type: boolean, description: Whether this request found it interrupted}
        author: *maybe
        started: *time
        ended: *time
        done: {type: boolean, description: Whether every part is}
        pin: {type: string, description: "The hash of the coordinator's TLS key now, in base64"}
        parts:
          type: array
          items:
            type: object
            properties:
              kind: *credential
              secret: *maybe
              state: {enum: [unfinished, old-key-works, done]}
              done: *count
              total: {type: integer, description: "Nodes or tokens; for a secret, its nodes and one for itself"}
              seconds: *figure
              missing: {type: array, maxItems: 100, items: {type: object, properties: {name: *name, silent: {type: boolean}}}}
              problem: *maybe
              value: {enum: [null, unchanged, replaced, revoked, removed]}
              old_key_id: *maybe
              new_key_id: *maybe
              earlier_key_ids: *texts
              revokes_first: {type: boolean}
              minting: {type: boolean}
              revoked_upstream: {type: boolean}
    Basis:
      type: object
      properties: &basis
        from: *time
        to: *time
        fleet_began: *time
        frozen: {type: integer, description: "Sandboxes that are frozen now, and so are not counted"}
        feeds: {type: array, items: {type: object, properties: {name: *name, revision: *maybe, as_of: *time}}}
        warnings: *texts

  responses:
    Error:
      description: >
        400 `invalid`, 401 `unauthenticated`, 403 `forbidden`, 404 `not-found`, 405 `no-such-method`,
        409 `exists` or `conflict`, 413 or 431 `too-large`, 500 `internal`, 502 `unreachable`, 503 `busy`
      content:
        application/json:
          schema: {type: object, properties: {error: {type: object, properties: {code: *text, message: *text}}}}
    Advice:
      description: Estimates, as if each branch compiled the same code
      content:
        application/json:
          schema:
            type: object
            properties:
              kernel: *JudgedKernel
              records_as_of: *time
              branches:
                type: array
                items:
                  type: object
                  properties:
                    branch: *text
                    release: *text
                    current: {type: boolean}
                    maintained: {type: boolean}
                    long_term: {type: boolean}
                    end_of_life: {type: [string, "null"], description: "A month, such as 2028-12"}
                    open: *count
                    urgent: *count
                    awaiting_backport: *count
                    backport_wait:
                      type: [object, "null"]
                      properties: {sample: *count, median_seconds: *figure, p90_seconds: *figure}
              recommended: *maybe
              options: *options
              warnings: *texts
    Imported:
      description: The CVEs that got a decision, and what was passed over
      content: {application/json: {schema: {type: object, properties: {decided: *texts, warnings: *texts}}}}
    WantedDiffs:
      description: For each CVE, sets of commits of which any one will do
      content:
        application/json:
          schema: {type: object, properties: {wanted: {type: object, additionalProperties: {type: array, items: *texts}}}}
    Named:
      description: Its name
      content: {application/json: {schema: {type: object, properties: {name: *text}}}}
    Status:
      description: Counts
      content:
        application/json:
          schema:
            type: object
            properties:
              fleet: *text
              version: *text
              nodes: {type: object, properties: {total: *count, online: *count, in_step: *count, emulated: *count}}
              sandboxes: {type: object, properties: {total: *count, running: *count, failed: *count}}
              kernels: *count
              feeds: *count
              rollouts_under_way: *count
    NewToken:
      description: The token
      content:
        application/json:
          schema: {type: object, properties: {name: *name, role: *role, created: *time, expires: *time, token: *text}}
    JoinToken:
      description: The token
      content: {application/json: {schema: {type: object, properties: {token: *text, expires: *time, uses: *count}}}}
    Joined:
      description: How to reach the link
      content:
        application/json:
          schema:
            type: object
            properties:
              fleet: *text
              link_key: *text
              link_port: *count
              rounds: {type: object, properties: {keys: *count, authority: *count, tokens: *count, coordinator: *count}}
    KernelShares:
      description: The shares
      content:
        application/json:
          schema:
            type: object
            properties:
              total: *count
              kernels:
                type: array
                items:
                  type: object
                  properties:
                    {digest: *digest, release: *text, sandboxes: *count, percent: *figure, open_by_remedy: *RemedyCounts}
              <<: *basis
              releases: {type: object, additionalProperties: *text, description: Of each digest}
              step_seconds: {type: [number, "null"], description: How long a step is if they are merged}
              history:
                type: array
                description: Each step lasts until the next. Past 500, steps are merged.
                items: {type: object, properties: {time: *time, sandboxes: {type: object, additionalProperties: *count}}}
              vmms:
                type: array
                items: {type: object, properties: {digest: *maybe, version: *maybe, sandboxes: *count, percent: *figure}}
    Plan:
      description: The forecast
      content:
        application/json:
          schema:
            type: object
            properties:
              terms: *RolloutTerms
              waves:
                type: array
                items:
                  type: object
                  properties: {wave: *count, sandboxes: *count, busy: *count, nodes: *count, starts: *time, ends: *time}
              total: *count
              to_move: *count
              on_silent_nodes: *count
              move_seconds: *figure
              move_is_measured: {type: boolean}
              expected_seconds: {type: number, description: Until the last has moved}
              longest_seconds: {type: number, description: If every drain runs to its deadline}
              closes: &changed {type: [array, "null"], items: *Judgement, description: Null if that is unknown}
              opens: *changed
              refusal: {type: [string, "null"], description: Why starting it would be refused}
              warnings: *texts
    Revoked:
      description: The kernel, and how many sandboxes may still run it; `GET /v1/sandboxes?may_run=` lists them
      content:
        application/json:
          schema:
            type: object
            properties:
              kernel: *Kernel
              sandbox_count: *count
    Containments:
      description: The orders, and how many sandboxes are contained for any reason
      content:
        application/json:
          schema:
            type: object
            properties:
              containments:
                type: array
                items: {type: object, properties: {cve: *text, policy: *maybe, author: *text, ordered: *time}}
              sandboxes: *count
    Events:
      description: The events
      content:
        application/json: {schema: {type: object, properties: {events: {type: array, items: *Event}}}}
        application/x-ndjson: {schema: *Event}
    Coverage:
      description: A timeline
      content:
        application/json:
          schema:
            type: object
            properties:
              <<: [*timeline, *basis]
              curve: {type: array, items: {type: object, properties: {time: *time, covered: *count, total: *count}}}
    Latency:
      description: The figures
      content:
        application/json:
          schema:
            type: object
            properties:
              <<: *basis
              clock: *clocks
              summary: *Summary
              by_priority: &groups {type: array, items: {type: object, properties: {<<: *figures, name: *text}}}
              by_channel: *groups
              by_label: *groups
              releases:
                type: array
                items:
                  type: object
                  properties:
                    {digest: *digest, release: *text, released: *Date, built: *time, published: *time, closes: *count,
                     older_than_fleet: {type: boolean}, percent: *figure, coverage: *milestones}
              cve_count: *count
              cves: {type: array, items: *Timeline, description: "The open first, and then the last that were closed"}
    Webhooks:
      description: A list
      content:
        application/json:
          schema:
            type: object
            properties:
              next: *maybe
              webhooks:
                type: array
                items:
                  type: object
                  properties:
                    {name: *name, format: {enum: [json, slack]}, signed: {type: boolean}, backlog: *count, dropped: *count,
                     error: *maybe}
    Node: {description: A node, content: {application/json: {schema: *Node}}}
    Kernel: {description: A kernel, content: {application/json: {schema: *Kernel}}}
    Channel: {description: A channel, content: {application/json: {schema: *Channel}}}
    Image: {description: An image, content: {application/json: {schema: *Image}}}
    Sandbox: {description: A sandbox, content: {application/json: {schema: *Sandbox}}}
    Rollout: {description: A rollout, content: {application/json: {schema: *Rollout}}}
    Feed: {description: A feed, content: {application/json: {schema: *Feed}}}
    Policy: {description: A policy, content: {application/json: {schema: *Policy}}}
    Policies:
      description: A list
      content: {application/json: {schema: {type: object, properties: {policies: {type: array, items: *Policy}, next: *maybe}}}}
    Secret: {description: A secret, content: {application/json: {schema: *Secret}}}
    Secrets:
      description: A list
      content: {application/json: {schema: {type: object, properties: {secrets: {type: array, items: *Secret}, next: *maybe}}}}
    Alarms:
      description: A list
      content: {application/json: {schema: {type: object, properties: {alarms: {type: array, items: *Alarm}, next: *maybe}}}}
    Traffic:
      description: A list
      content:
        application/json:
          schema: {type: object, properties: {decisions: {type: array, items: *TrafficEntry}, total: *count, next: *maybe}}
    Cve: {description: A CVE, content: {application/json: {schema: *Cve}}}
    Triage: {description: Verdicts, content: {application/json: {schema: *Triage}}}
    Tokens:
      description: A list
      content: {application/json: {schema: {type: object, properties: {tokens: {type: array, items: *Token}, next: *maybe}}}}
    Nodes:
      description: A list
      content: {application/json: {schema: {type: object, properties: {nodes: {type: array, items: *Node}, next: *maybe}}}}
    Kernels:
      description: A list
      content: {application/json: {schema: {type: object, properties: {kernels: {type: array, items: *Kernel}, next: *maybe}}}}
    Channels:
      description: A list
      content: {application/json: {schema: {type: object, properties: {channels: {type: array, items: *Channel}, next: *maybe}}}}
    Images:
      description: A list
      content: {application/json: {schema: {type: object, properties: {images: {type: array, items: *Image}, next: *maybe}}}}
    Sandboxes:
      description: A list
      content: {application/json: {schema: {type: object, properties: {sandboxes: {type: array, items: *Sandbox}, next: *maybe}}}}
    Rollouts:
      description: A list
      content: {application/json: {schema: {type: object, properties: {rollouts: {type: array, items: *Rollout}, next: *maybe}}}}
    Feeds:
      description: A list
      content: {application/json: {schema: {type: object, properties: {feeds: {type: array, items: *Feed}, next: *maybe}}}}
    Token: {description: A token, content: {application/json: {schema: *Token}}}
    Incident: {description: An incident, content: {application/json: {schema: *Incident}}}
    Incidents:
      description: A list
      content:
        application/json: {schema: {type: object, properties: {incidents: {type: array, items: *Incident}, next: *maybe}}}
    Rotation: {description: A rotation, content: {application/json: {schema: *Rotation}}}
    Rotations:
      description: A list
      content:
        application/json: {schema: {type: object, properties: {rotations: {type: array, items: *Rotation}, next: *maybe}}}
    Targets:
      description: What it applied to
      content:
        application/json:
          schema: {type: object, properties: {incident: *figure, node: *maybe, node_told: {type: boolean}, sandboxes: *texts}}
    Exhibit:
      description: A piece, in base64, and the size of the whole
      content: {application/json: {schema: {type: object, properties: {offset: *count, size: *count, data: *text}}}}
    Drill:
      description: What was set up
      content:
        application/json:
          schema:
            type: object
            properties:
              {incident: *count, node: *name, intruder: *name, bystander: *name, secret: *name, decoy_rule: *text,
               ports: {type: array, items: *count}}
    Decoys:
      description: Counts
      content:
        application/json:
          schema:
            type: object
            properties:
              {allowed_requests: *count, forbidden_requests: *count, closed_requests: *count, keyed_requests: *count,
               last_key_sha256: *maybe}
    Probe:
      description: What it printed
      content: {application/json: {schema: {type: object, properties: {lines: *texts, killed_by_filter: {type: boolean}}}}}
    Audit:
      description: Entries, the last that there is, and the last that was pruned
      content:
        application/json:
          schema:
            type: object
            properties:
              head: {type: object, properties: {id: *count, hash: *text}}
              base: {type: object, properties: {id: *count, hash: *maybe}}
              entries:
                type: array
                items:
                  type: object
                  properties:
                    {id: *count, time: *time, actor: *text, action: *text, subject: *maybe, detail: *maybe, incident: *figure,
                     drill: {type: boolean}, hash: *text}
    Posture:
      description: Counts
      content:
        application/json:
          schema:
            type: object
            properties:
              fleet: *text
              nodes:
                type: object
                properties:
                  {total: *count, kvm: *count, emulated: *count, without_limits: *count, out_of_touch: *count,
                   with_network_problem: *count, vmms: *texts}
              sandboxes:
                type: object
                properties:
                  {total: *count, without_network: *count, only_audited: *count, without_bandwidth_limit: *count,
                   with_secrets: *count, without_budget: *count, without_time_to_live: *count, in_quarantine: *count}
              secrets:
                type: object
                properties: {total: *count, with_unrevoked_keys: *count, lease_seconds: *figure, key_is_apart: {type: boolean}}
              alarm_rules: *labels
