openapi: 3.1.0
info:
  title: Refit
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    The coordinator's API. Every request needs a token, and `x-roles` lists the roles that may make it.
    A `runner` sees and changes only what belongs to its tenant. In a path, anyone else names a tenant's sandbox or image
    as TENANT@NAME. A sandbox's id will do too, and so will its name alone if only one has that.

    A JSON body may be 1 MiB. A key in it that is null counts as absent, unless its description says otherwise. An unknown
    key is refused, and so is a query parameter that is unknown or given twice. A reply has every key that its schema
    lists, null where the value is unknown, and later releases may add keys. Times are
    RFC 3339 in UTC. A change is on disk before it is acknowledged. Every error has one shape.

    Only the dashboard's files, its sign-in and `/succession.json` need no token. That is the list in which each of the
    coordinator's past TLS keys signs the next one's hash.

    A list comes in pages: while its `next` is not null, pass that as `cursor`. A filter that names a sandbox, tenant,
    node, policy or channel of which there is no trace gets a 404.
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
# Generators take an `allOf` of one for another name of it, and would drop the properties beside that.
x-more: &more {type: object}
x-schemas:
  - &Alarm {$ref: "#/components/schemas/Alarm"}
  - &Basis {$ref: "#/components/schemas/Basis"}
  - &Channel {$ref: "#/components/schemas/Channel"}
  - &Cve {$ref: "#/components/schemas/Cve"}
  - &Date {$ref: "#/components/schemas/Date"}
  - &Decision {$ref: "#/components/schemas/Decision"}
  - &Event {$ref: "#/components/schemas/Event"}
  - &Feed {$ref: "#/components/schemas/Feed"}
  - &Image {$ref: "#/components/schemas/Image"}
  - &Incident {$ref: "#/components/schemas/Incident"}
  - &JudgedKernel {$ref: "#/components/schemas/JudgedKernel"}
  - &Judgement {$ref: "#/components/schemas/Judgement"}
  - &Kernel {$ref: "#/components/schemas/Kernel"}
  - &KernelName {$ref: "#/components/schemas/KernelName"}
  - &Milestone {$ref: "#/components/schemas/Milestone"}
  - &Node {$ref: "#/components/schemas/Node"}
  - &Policy {$ref: "#/components/schemas/Policy"}
  - &Preview {$ref: "#/components/schemas/Preview"}
  - &PolicyRules {$ref: "#/components/schemas/PolicyRules"}
  - &Price {$ref: "#/components/schemas/Price"}
  - &Prices {$ref: "#/components/schemas/Prices"}
  - &QuarantineTargets {$ref: "#/components/schemas/QuarantineTargets"}
  - &RemedyCounts {$ref: "#/components/schemas/RemedyCounts"}
  - &Rollout {$ref: "#/components/schemas/Rollout"}
  - &RolloutTerms {$ref: "#/components/schemas/RolloutTerms"}
  - &Rotation {$ref: "#/components/schemas/Rotation"}
  - &Sandbox {$ref: "#/components/schemas/Sandbox"}
  - &Secret {$ref: "#/components/schemas/Secret"}
  - &SecretTerms {$ref: "#/components/schemas/SecretTerms"}
  - &Summary {$ref: "#/components/schemas/Summary"}
  - &Tenant {$ref: "#/components/schemas/Tenant"}
  - &Timeline {$ref: "#/components/schemas/Timeline"}
  - &Token {$ref: "#/components/schemas/Token"}
  - &TrafficEntry {$ref: "#/components/schemas/TrafficEntry"}
  - &Triage {$ref: "#/components/schemas/Triage"}
  - &UsageRow {$ref: "#/components/schemas/UsageRow"}
  - &WholeImage {$ref: "#/components/schemas/WholeImage"}
x-error: &error {$ref: "#/components/responses/Error"}

paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: The fleet at a glance
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Status"}, default: *error}
  /v1/next-steps:
    get:
      operationId: listNextSteps
      summary: What an operator should do now, with the urgent first
      x-roles: *viewers
      parameters:
        - {name: tenant, in: query, schema: {type: string}}
        - {name: channel, in: query, schema: {type: string}}
        - {name: selector, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/NextSteps"}, default: *error}
  /v1/search:
    get:
      operationId: search
      summary: Find anything by its id, its name or a part of that, and a CVE by its title or its files too
      x-roles: *viewers
      parameters:
        - {name: text, in: query, required: true, description: Words that all match, schema: {type: string, maxLength: 200}}
        - name: kind
          in: query
          schema: &searchable {enum: [sandboxes, nodes, kernels, tenants, secrets, rollouts, incidents, cves]}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 20000}}
        - {name: limit, in: query, description: Of each kind, schema: {type: integer, minimum: 1, maximum: 100, default: 10}}
      responses: {"200": {$ref: "#/components/responses/Matches"}, default: *error}
  /v1/fleet-map:
    get:
      operationId: getFleetMap
      summary: Every node that is not retired, with how many of its sandboxes run each kernel
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/FleetMap"}, default: *error}

  /v1/tokens:
    get:
      operationId: listTokens
      summary: List API tokens
      x-roles: *admins
      parameters:
        - *limit
        - *cursor
        - {name: role, in: query, schema: {type: string}}
        - &tenant {name: tenant, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Tokens"}, default: *error}
    post:
      operationId: createToken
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
                role: &role {enum: [viewer, runner, operator, admin, edge]}
                tenant: {type: string, description: "For a runner; if absent, a new tenant with the token's name"}
                lifetime_seconds: {type: number, minimum: 1, maximum: 315360000, description: For ever if absent}
      responses: {"201": {$ref: "#/components/responses/NewToken"}, default: *error}
  /v1/tokens/{name}:
    parameters: &named [{name: name, in: path, required: true, schema: *name}]
    delete:
      operationId: revokeToken
      summary: Revoke an API token, unless it is the last admin token that never expires
      x-roles: *admins
      responses: &removed {"200": {$ref: "#/components/responses/Named"}, default: *error}

  /v1/tokens/{name}/secret:
    parameters: *named
    put:
      operationId: replaceTokenSecret
      summary: Give a token a new secret, which the caller has made; for an admin's, every join token ends too
      x-roles: *admins
      requestBody:
        content: {application/json: {schema: {type: object, required: [sha256], properties: {sha256: {type: string}}}}}
      responses: {"200": {$ref: "#/components/responses/Token"}, default: *error}

  /v1/join-tokens:
    post:
      operationId: createJoinToken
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
      operationId: join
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
      operationId: getQuarantineLink
      summary: The link's key and port, also for a node in quarantine, which needs them to hear that it must freeze
      x-roles: [node]
      responses: {"200": {$ref: "#/components/responses/Joined"}, default: *error}
  /v1/link:
    get:
      operationId: getLink
      summary: The link's key and port as they are now
      x-roles: [node]
      responses: {"200": {$ref: "#/components/responses/Joined"}, default: *error}
    put:
      operationId: replaceNodeKeys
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
      operationId: listNodes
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
      operationId: getNode
      summary: Show a node
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Node"}, default: *error}
  /v1/nodes/{name}/cordon:
    parameters: *named
    post:
      operationId: cordonNode
      summary: Place no new sandboxes on a node
      x-roles: *operators
      responses: &one-node {"200": {$ref: "#/components/responses/Node"}, default: *error}
  /v1/nodes/{name}/drain:
    parameters: *named
    post:
      operationId: drainNode
      summary: Cordon a node, move its sandboxes where there is room, and pause the rest; that is done when `changing` is 0
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                drain_seconds: &drain {type: number, minimum: 0, maximum: 604800, default: 300}
                stop: {type: boolean, description: "Drain and stop them all, and neither move nor pause any"}
      responses: *one-node
  /v1/nodes/{name}/uncordon:
    parameters: *named
    post:
      operationId: uncordonNode
      summary: Put a node in service, and start what its drain paused or stopped
      x-roles: *operators
      responses: *one-node
  /v1/nodes/{name}/retire:
    parameters: *named
    post:
      operationId: retireNode
      summary: Forget a node's sandboxes and refuse its keys; it must be silent, or have no sandboxes
      x-roles: *operators
      responses: *one-node
  /v1/nodes/{name}/triage:
    parameters: *named
    get:
      operationId: triageNode
      summary: What is open on a node's own kernel, by its version alone
      x-roles: *viewers
      parameters:
        - &all {name: all, in: query, description: List closed CVEs too, schema: {type: boolean}}
        - &summary {name: summary, in: query, description: List no CVE, schema: {type: boolean}}
        - &since {name: since, in: query, description: Only the records that are new since then, schema: {type: string}}
        - &verdicts {name: verdict, in: query, description: "List only these, with commas between", schema: {type: string}}
        - &priorities {name: priority, in: query, description: "List only these, with commas between", schema: {type: string}}
        - &remedies {name: remedy, in: query, description: "List only these, with commas between", schema: {type: string}}
        - &words {name: search, in: query, description: Those with all these words, schema: {type: string, maxLength: 200}}
        - &offset {name: offset, in: query, description: Skip this many of the list, schema: {type: integer, minimum: 0}}
        - &at-most {name: limit, in: query, description: All if absent, schema: {type: integer, minimum: 1}}
      responses: {"200": {$ref: "#/components/responses/Triage"}, default: *error}

  /v1/kernels:
    get:
      operationId: listKernels
      summary: List published kernels
      x-roles: *anyone
      parameters: [*limit, *cursor, {name: version, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Kernels"}, default: *error}
    post:
      operationId: publishKernel
      summary: Publish a bundle of up to 512 MiB; a channel with no kernel takes it at once
      x-roles: *operators
      parameters: [&channel {name: channel, in: query, schema: *name}]
      requestBody: &file {content: {application/octet-stream: &bytes {schema: {type: string, format: binary}}}}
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
      operationId: downloadBundle
      summary: Download a bundle
      x-roles: [viewer, operator, admin, node]
      responses: &download {"200": {description: The file, content: {application/octet-stream: *bytes}}, default: *error}
  /v1/kernels/{kernel}:
    parameters: *kernel
    get:
      operationId: getKernel
      summary: Show a kernel
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Kernel"}, default: *error}
  /v1/kernels/{kernel}/revoke:
    parameters: *kernel
    post:
      operationId: revokeKernel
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
      operationId: triageKernel
      summary: What is open on a kernel
      x-roles: *viewers
      parameters:
        - *all
        - *summary
        - *since
        - *verdicts
        - *priorities
        - *remedies
        - *words
        - *offset
        - *at-most
        - {name: against, in: query, description: Another kernel to compare with, schema: {type: string}}
        - {name: by_option, in: query, description: Rank config options, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Triage"}, default: *error}
  /v1/kernels/{kernel}/advice:
    parameters: *kernel
    get:
      operationId: adviseKernel
      summary: Compare the maintained branches for this kernel's configuration
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Advice"}, default: *error}
  /v1/kernels/{kernel}/decisions:
    parameters: *kernel
    post:
      operationId: importDecisions
      summary: Record the decisions in an OpenVEX document of up to 64 MiB, on this kernel's evidence
      x-roles: *operators
      requestBody: *file
      responses: {"200": {$ref: "#/components/responses/Imported"}, default: *error}
  /v1/wanted-diffs:
    get:
      operationId: listWantedDiffs
      summary: The commits whose diffs could settle a CVE that is open on a channel's kernel, or on the last one published
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/WantedDiffs"}, default: *error}

  /v1/cves:
    post:
      operationId: trackCve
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
    get:
      operationId: getCve
      summary: A CVE, and its verdict on each kernel
      x-roles: *viewers
      responses: *one-cve
    delete:
      operationId: untrackCve
      summary: Remove what was entered by hand
      x-roles: *operators
      responses: *removed
  /v1/cves/{cve}/decisions:
    parameters: *cve
    post:
      operationId: decideCve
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
    delete:
      operationId: withdrawDecisions
      summary: Withdraw every decision on a CVE
      x-roles: *operators
      responses: *one-cve
  /v1/containments:
    get:
      operationId: listContainments
      summary: List the CVEs that were ordered contained
      x-roles: *viewers
      responses: &contained {"200": {$ref: "#/components/responses/Containments"}, default: *error}
  /v1/containments/{cve}:
    parameters: *cve
    put:
      operationId: containCve
      summary: Leave each sandbox that is exposed to a CVE only what a policy also allows, until it is patched
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {policy: {type: string, description: "If absent, the deadline's policy, or else no network"}}
      responses: *contained
    delete:
      operationId: liftContainment
      summary: Lift it
      x-roles: *operators
      responses: *contained

  /v1/channels:
    get:
      operationId: listChannels
      summary: List channels
      x-roles: *anyone
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Channels"}, default: *error}
    post:
      operationId: createChannel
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
      operationId: removeChannel
      summary: Remove a channel that no sandbox follows
      x-roles: *operators
      responses: *removed

  /v1/images:
    get:
      operationId: listImages
      summary: List images
      x-roles: *anyone
      parameters: [*limit, *cursor, *tenant]
      responses: {"200": {$ref: "#/components/responses/Images"}, default: *error}
  /v1/images/{name}:
    parameters: &fully-named
      - &full-name
        name: name
        in: path
        required: true
        schema: {type: string, pattern: "^([A-Za-z0-9][A-Za-z0-9._-]{0,62}@)?[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"}
    get:
      operationId: getImage
      summary: Show an image, with the settings that its commands get
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Image"}, default: *error}
    put:
      operationId: importImage
      summary: Import an image of up to 64 GiB; existing sandboxes keep the one they have
      description: >-
        It is an ext4 filesystem, or a tar that may be compressed: of a root filesystem, of an OCI layout, or from
        `docker save`. A runner's image is its tenant's own, and an operator's is shared.
      x-roles: *runners
      parameters: [{name: origin, in: query, description: Where it came from, schema: {type: string, maxLength: 512}}]
      requestBody: *file
      responses: &imported
        "200": {$ref: "#/components/responses/Image"}
        "201": {$ref: "#/components/responses/Image"}
        default: *error
    delete:
      operationId: removeImage
      summary: Remove an image
      x-roles: *runners
      responses: *removed
  /v1/images/{digest}/data:
    parameters: [{name: digest, in: path, required: true, schema: &digest {type: string, pattern: "^[0-9a-f]{64}$"}}]
    get:
      operationId: downloadImage
      summary: Download an image that one of the node's sandboxes uses; a Range header resumes it
      x-roles: [node]
      responses: *download

  /v1/sandboxes:
    get:
      operationId: listSandboxes
      summary: List sandboxes
      x-roles: *anyone
      parameters:
        - *limit
        - *cursor
        - {name: order, in: query, description: By name or by when they were made, schema: {enum: [name, oldest, newest]}}
        - {name: created_since, in: query, schema: {type: string, format: date-time}}
        - {name: image, in: query, schema: {type: string}}
        - {name: metadata, in: query, description: A JSON object whose members it must all have, schema: {type: string}}
        - {name: state, in: query, description: One or several with commas between, schema: {type: string}}
        - {name: health, in: query, schema: {type: string}}
        - *tenant
        - &incident {name: incident, in: query, schema: {type: integer}}
        - {name: node, in: query, schema: {type: string}}
        - {name: channel, in: query, schema: {type: string}}
        - {name: may_run, in: query, description: "Those that run this kernel, or are moving to or from it", schema: {type: string}}
        - name: exposed_to
          in: query
          description: A CVE's id; or `update`, `branch` or `none` for any CVE with that remedy; or `any`
          schema: {type: string}
        - *words
        - {name: secret, in: query, schema: {type: string}}
        - {name: moving, in: query, description: "Those that have an order to boot, and have not yet", schema: {type: boolean}}
        - {name: rollout, in: query, description: Those that it was the last to move, schema: {type: integer, minimum: 1}}
        - {name: last_swap, in: query, schema: {enum: [carried, cold, lost, failed]}}
        - {name: count, in: query, description: Fill in `total`, schema: {type: boolean}}
        - &selector
          {name: selector, in: query, description: "KEY=VALUE, KEY!=VALUE, KEY or !KEY, with commas", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Sandboxes"}, default: *error}
    post:
      operationId: createSandbox
      summary: Make a sandbox and start it; repeating a named request gives the same sandbox
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: *name
                tenant: {type: string, description: "If absent, a runner's own, or else none"}
                image: {type: string, default: default, description: "The tenant's own of that name, or else the shared one"}
                channel: {type: string, default: stable}
                policy: {type: string, description: "If absent, the one named default; with none it reaches nothing"}
                cpus: {type: integer, minimum: 1, maximum: 64, default: 1}
                memory_mib: {type: integer, minimum: 96, maximum: 1048576}
                disk_mib: {type: integer, minimum: 16, maximum: 1048576}
                labels: &labels {type: object, additionalProperties: {type: string}}
                ttl_seconds: &ttl {type: number, description: It expires this long from now; 0 for never}
                on_expiry: &expiry
                  {enum: [remove, pause, stop, remove-if-running],
                   description: "One that cannot be paused is stopped. One that stays has no time to live afterwards."}
                wake_seconds: &wake
                  {type: number, description: "If not 0, use wakes it from a pause, with at least this long to live"}
                metadata: {type: object, additionalProperties: {type: string}, description: For its owner alone; up to 4 KiB}
                network: &network
                  type: [object, "null"]
                  description: Rules that narrow its policy. With no `allow`, all that `deny` leaves stays open.
                  required: []
                  properties:
                    allow: {type: array, items: {type: string}}
                    deny: {type: array, items: {type: string}}
                ports: &ports
                  description: Who may reach any of its ports, at PORT-ID below the previews' domain; `private` takes its port key
                  enum: [closed, private, public]
                port_host: {type: string, description: "The Host that those servers see; ${PORT} stands for the port"}
                idle_seconds: &idle
                  {type: number, description: "Pause it after this long with no use; at least 5, or 0 for never"}
                cold: &cold {type: boolean, description: "A swap drains and boots afresh, and carries no processes"}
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
    parameters: *fully-named
    get:
      operationId: getSandbox
      summary: Show a sandbox
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Sandbox"}, default: *error}
    patch:
      operationId: updateSandbox
      summary: Change a sandbox; one that changes channel moves to that channel's kernel
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                {channel: *name, policy: *name, labels: *labels, remove_labels: *texts, ttl_seconds: *ttl,
                 on_expiry: *expiry, wake_seconds: *wake, network: *network, ports: *ports,
                 idle_seconds: *idle, cold: *cold, add_secrets: *texts, remove_secrets: *texts, budget: *budget, task_budget: *budget,
                 allow_reopen: {type: boolean, description: Needed where the channel's kernel is older than the sandbox's}}
      responses: {"200": {$ref: "#/components/responses/Sandbox"}, default: *error}
    delete:
      operationId: removeSandbox
      summary: Stop a sandbox and delete its disk
      x-roles: *runners
      responses: &ordered {"202": {$ref: "#/components/responses/Sandbox"}, default: *error}
  /v1/sandboxes/{name}/kernels:
    parameters: *fully-named
    get:
      operationId: listSandboxKernels
      summary: The last 20 kernels that a sandbox has run, the oldest first
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/PastKernels"}, default: *error}
  /v1/sandboxes/{name}/use:
    parameters: *fully-named
    get:
      operationId: getSandboxUse
      summary: What a sandbox takes of its host now; its node is asked
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Use"}, default: *error}
  /v1/sandboxes/{name}/start:
    parameters: *fully-named
    post:
      operationId: startSandbox
      summary: Boot a stopped or failed sandbox
      x-roles: *runners
      responses: *ordered
  /v1/sandboxes/{name}/stop:
    parameters: *fully-named
    post:
      operationId: stopSandbox
      summary: Stop a sandbox and keep its disk
      x-roles: *runners
      responses: *ordered
  /v1/sandboxes/{name}/reboot:
    parameters: *fully-named
    post:
      operationId: rebootSandbox
      summary: Drain a sandbox, and boot it afresh on its channel's kernel
      x-roles: *runners
      responses: *ordered
  /v1/sandboxes/{name}/pause:
    parameters: *fully-named
    post:
      operationId: pauseSandbox
      summary: Save a sandbox's processes to its disk, and free its memory and CPUs
      description: If that fails, its state goes back to `running`, and `move_error` says why.
      x-roles: *runners
      responses: *ordered
  /v1/sandboxes/{name}/resume:
    parameters: *fully-named
    post:
      operationId: resumeSandbox
      summary: Let a paused sandbox go on, on its channel's kernel
      x-roles: *runners
      responses: *ordered
  /v1/sandboxes/{name}/fork:
    parameters: *fully-named
    post:
      operationId: forkSandbox
      summary: Make a new sandbox from a copy of this one's disk and processes
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {name: *name, ttl_seconds: *ttl, budget: *budget, task_budget: *budget}}
      responses: {"201": {$ref: "#/components/responses/Sandbox"}, default: *error}
  /v1/sandboxes/{name}/image:
    parameters: *fully-named
    post:
      operationId: saveImage
      summary: Make an image of a sandbox's files, for its tenant
      x-roles: *runners
      requestBody:
        content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}
      responses: *imported
  /v1/sandboxes/{name}/tasks:
    parameters: *fully-named
    get:
      operationId: listTasks
      summary: List the commands that have processes, as the guest tells them
      x-roles: *runners
      responses:
        "200":
          description: Its tasks
          content:
            application/json:
              schema:
                type: object
                properties:
                  tasks:
                    type: array
                    items:
                      type: object
                      description: Only a kept command has more than the first three
                      required: [task, state, command]
                      properties:
                        task: {type: string}
                        state: {enum: [attached, detached, kept, background]}
                        command: {type: [string, "null"], description: Its first 200 bytes}
                        pid: {type: integer}
                        clients: {type: integer, description: How many are attached}
                        tag: {type: [string, "null"]}
                        terminal: {type: boolean}
                        arguments: *texts
                        environment: *labels
                        folder: {type: [string, "null"]}
        default: *error
  /v1/sandboxes/{name}/hold:
    parameters: *fully-named
    post:
      operationId: holdSandbox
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
  /v1/sandboxes/{name}/move:
    parameters: *fully-named
    post:
      operationId: moveSandbox
      summary: Take a sandbox to another node, with its disk and its processes; follow its `node_move`
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                to: {type: string, description: "If absent, the node with the most room"}
                allow_cold: {type: boolean, description: "If its processes cannot be saved, drain it and boot it afresh"}
      responses: {"202": {$ref: "#/components/responses/Sandbox"}, default: *error}
  /v1/sandboxes/{name}/previews:
    parameters: *fully-named
    get:
      operationId: listPreviews
      summary: The ports of a sandbox that have an HTTPS address
      x-roles: *anyone
      responses:
        "200":
          description: In order of port
          content:
            application/json: {schema: {type: object, properties: {previews: {type: array, items: *Preview}}}}
        default: *error
    post:
      operationId: createPreview
      summary: Give a port an HTTPS address, in the place of any that it had
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port: {type: integer, minimum: 1, maximum: 65535}
                ttl_seconds: {type: number, minimum: 1, maximum: 2592000, default: 3600}
                public: {type: boolean, description: Ask visitors for no key}
      responses:
        "201":
          description: Only this reply has the key, also in its `url`
          content:
            application/json:
              schema:
                type: object
                allOf: [*Preview, *more]
                properties: {key: {type: [string, "null"], description: For the header Refit-Preview-Key}}
        default: *error
  /v1/sandboxes/{name}/previews/{port}:
    parameters:
      - *full-name
      - {name: port, in: path, required: true, schema: {type: integer, minimum: 1, maximum: 65535}}
    delete:
      operationId: withdrawPreview
      summary: End a port's preview, and its open connections
      x-roles: *runners
      responses:
        "200": {description: The port, content: {application/json: {schema: {type: object, properties: {port: {type: integer}}}}}}
        default: *error
  /v1/sandboxes/{name}/referrals:
    parameters: *fully-named
    post:
      operationId: referToEdges
      summary: The edges that can carry a task in this sandbox; docs/api.md says how to use one
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [task], properties: {task: {type: string, pattern: "^[0-9a-f]{16}$"}}}
      responses:
        "200":
          description: The least busy comes first. With none, ask the coordinator itself.
          content:
            application/json:
              schema:
                type: object
                properties:
                  edges:
                    type: array
                    items:
                      type: object
                      properties: {url: {type: string}, pin: {type: string, description: The SHA-256 of its TLS key in base64}}
                  referral: {type: string, description: "Stands for the token at an edge, for that one task and for a minute"}
        default: *error
  /v1/edges:
    get:
      operationId: listEdges
      summary: The edges that are in touch
      x-roles: *viewers
      responses:
        "200":
          description: At most 63
          content:
            application/json:
              schema:
                type: object
                properties:
                  edges:
                    type: array
                    items:
                      type: object
                      properties:
                        url: {type: string}
                        token: *name
                        link: {type: string, description: The address that nodes dial}
                        previews: {type: string, description: The domain below which it serves them}
                        nodes: {type: integer}
                        commands: {type: integer}
                        connections: {type: integer}
                        bytes: {type: integer, description: That it has carried since it started}
        default: *error
  /v1/edges/questions:
    post:
      operationId: answerEdge
      summary: For edges; proto/edge.proto has the question and the answer
      x-roles: [edge]
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        "200": {description: The answer, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: *error
  /v1/sandboxes/{name}/keys:
    parameters: *fully-named
    post:
      operationId: makeSandboxKeys
      summary: Keys that stand for the token at an edge, for this sandbox alone and for as long as the token lasts
      x-roles: *runners
      responses:
        "200":
          description: They are the same each time
          content:
            application/json:
              schema:
                type: object
                properties:
                  key: {type: string, description: For commands and files}
                  port_key: {type: string, description: "For private ports, in the header E2b-Traffic-Access-Token"}
        default: *error
  /v1/e2b:
    get:
      operationId: findE2bApi
      summary: Where an edge serves E2B's API
      x-roles: *anyone
      responses:
        "200":
          description: One of the two is null
          content:
            application/json:
              schema:
                type: object
                properties:
                  domain: {type: [string, "null"]}
                  local_url: {type: [string, "null"], description: It works only on the edge's own machine}
        default: *error
  /v1/sandboxes/{name}/exec:
    parameters: *fully-named
    post:
      operationId: runCommand
      summary: Run a command; unless it is detached or kept, closing the connection kills it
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
                folder: {type: string, description: "If absent, the image's, or else the user's home"}
                user: {type: string, description: "USER[:GROUP], by name or number; if absent, the image's, or else root"}
                timeout_seconds: {type: number}
                stdin: {type: boolean, description: Keep its input open for the stdin route}
                terminal: {type: boolean}
                rows: &extent {type: integer, minimum: 1, maximum: 65535}
                columns: *extent
                detach: {type: boolean, description: Answer at once with the task's id}
                keep: {type: boolean, description: "It goes on if its client goes, and can be attached again"}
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
                  cause: {description: Of a failure that Refit can explain, enum: [out-of-memory, needs-containers-profile]}
                  background: {type: boolean, description: "It left processes running, whose output is in the task's logs"}
                  state:
                    description: >-
                      Of a detached task, in the last object of its logs without `follow`. It is `unknown` while the
                      sandbox runs the refit-init of Refit 0.1.0.
                    enum: [running, exited, interrupted, unknown]
                  error: {}
        default: *error
  /v1/sandboxes/{name}/connect:
    parameters: *fully-named
    post:
      operationId: connectToPort
      summary: Connect to a port on the sandbox's loopback; the connection is a task's input and output
      x-roles: *runners
      requestBody: {content: {application/json: {schema: {type: object, required: [port], properties: {port: *extent}}}}}
      responses: &streamed {"200": {description: Events, content: {application/x-ndjson: *events}}, default: *error}
  /v1/sandboxes/{name}/tasks/{task}/stdin:
    parameters: &of-task
      - *full-name
      - {name: task, in: path, required: true, description: "An id; or command, health or pre_stop", schema: *name}
    put:
      operationId: sendTaskInput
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
      operationId: resizeTask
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
      operationId: signalTask
      summary: Signal a task's process group
      x-roles: *runners
      requestBody:
        content: {application/json: {schema: {type: object, properties: {signal: {type: string, default: TERM}}}}}
      responses: *done
  /v1/sandboxes/{name}/tasks/{task}/attach:
    parameters: *of-task
    post:
      operationId: attachTask
      summary: Attach to a kept command, by its task or its process id, from the output that nobody has had yet
      description: The first event names a new task, for input, signals and the terminal's size.
      x-roles: *runners
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {stdin: {type: boolean}, rows: *extent, columns: *extent}}
      responses: *streamed
  /v1/sandboxes/{name}/tasks/{task}/logs:
    parameters: *of-task
    get:
      operationId: getTaskLogs
      summary: A detached task's output
      x-roles: *runners
      parameters: [{name: follow, in: query, description: Go on to its end and its status, schema: {type: boolean}}]
      responses: *streamed
  /v1/sandboxes/{name}/tasks/{task}/wait:
    parameters: *of-task
    get:
      operationId: awaitTask
      summary: Wait for a detached task's exit status
      x-roles: *runners
      responses: *streamed
  /v1/sandboxes/{name}/files:
    parameters:
      - *full-name
      - &path {name: path, in: query, required: true, schema: {type: string}}
      - &user {name: user, in: query, description: Whom to be in the sandbox, schema: {type: string}}
    get:
      operationId: downloadFiles
      summary: Copy out of a sandbox; a failure part way breaks the connection off
      description: >-
        The guest writes the tar, so unpack it as you would any stranger's. It lists each FIFO, socket and device
        as a FIFO with no permissions.
      x-roles: *runners
      parameters:
        - &copy-format
          {name: format, in: query, description: One file as it is or an uncompressed tar, schema: {enum: [file, tar]}}
      responses: *download
    put:
      operationId: uploadFiles
      summary: Copy into a sandbox, making the folders above `path`; a tar is unpacked in the folder `path`
      x-roles: *runners
      parameters:
        - *copy-format
        - name: name
          in: query
          description: The tar holds one file or folder of this name, which becomes `path` unless that is a folder
          schema: {type: string}
      requestBody: *file
      responses: *sent
    delete:
      operationId: removeFile
      summary: Remove a file, a link or a folder
      x-roles: *runners
      parameters: [&recursive {name: recursive, in: query, description: With all that is below it, schema: {type: boolean}}]
      responses: &entry
        "200":
          description: The entry, as the guest tells it
          content:
            application/json:
              schema: &Entry
                type: object
                properties:
                  name: {type: string}
                  path: {type: string}
                  type: {enum: [file, folder, link, other]}
                  size: {type: integer}
                  mode: {type: integer}
                  owner: {type: string}
                  group: {type: string}
                  modified: {type: [string, "null"], format: date-time}
                  target:
                    description: Of a link. Its type is null if it leads nowhere.
                    type: [object, "null"]
                    properties: {path: {type: string}, type: {enum: [file, folder, other, null]}}
                  attributes: {type: object, additionalProperties: {type: string}, description: The extended ones below `user.`}
        default: *error
  /v1/sandboxes/{name}/files/stat:
    parameters: &of-file [*full-name, *path, *user]
    get:
      operationId: getFileEntry
      summary: Describe a file, a link or a folder
      x-roles: *runners
      responses: *entry
  /v1/sandboxes/{name}/files/list:
    parameters: *of-file
    get:
      operationId: listFolder
      summary: List a folder in order of name, following no link below it
      x-roles: *runners
      parameters: [{name: depth, in: query, schema: {type: integer, minimum: 1, maximum: 64, default: 1}}]
      responses:
        "200":
          description: At most 10,000 entries; more are an error
          content: {application/json: {schema: {type: object, properties: {entries: {type: array, items: *Entry}}}}}
        default: *error
  /v1/sandboxes/{name}/files/folder:
    parameters: *of-file
    post:
      operationId: makeFolder
      summary: Make a folder, and those above it
      x-roles: *runners
      responses: *entry
  /v1/sandboxes/{name}/files/move:
    parameters: *of-file
    post:
      operationId: moveFile
      summary: Rename a file or a folder, making the folders above `to`
      x-roles: *runners
      parameters: [{name: to, in: query, required: true, schema: {type: string}}]
      responses: *entry
  /v1/sandboxes/{name}/files/watch:
    parameters: *of-file
    get:
      operationId: watchFolder
      summary: Report the changes in a folder, as a task's output
      description: >-
        The output is an object a line. The first has `watching`. Each other has `name`, `entry` and `change`, which is
        `create`, `write`, `chmod`, `rename` (away), `remove`, or for a file that Refit wrote, `upload` or `replace`.
      x-roles: *runners
      parameters: [*recursive]
      responses: *streamed

  /v1/tenants:
    get:
      operationId: listTenants
      summary: List tenants
      x-roles: *anyone
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Tenants"}, default: *error}
  /v1/tenants/{name}:
    parameters: *named
    get:
      operationId: getTenant
      summary: Show a tenant
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/Tenant"}, default: *error}
    put:
      operationId: setTenant
      summary: Make a tenant, or change one; what is left out stays as it is
      description: Its sandboxes lose a policy or a secret that is removed, at once.
      x-roles: *admins
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                quota: &quota
                  type: object
                  properties:
                    sandboxes: {type: integer, minimum: 0, default: 100}
                    cpus: {type: integer, minimum: 0, default: 200, description: Of those that are not stopped}
                    memory_mib: {type: integer, minimum: 0, default: 204800, description: Of those that are not stopped}
                    disk_mib: {type: integer, minimum: 0, default: 512000}
                    images_mib: {type: integer, minimum: 0, default: 20480}
                    commands: {type: integer, minimum: 0, default: 128, description: And copies}
                    connections: {type: integer, minimum: 0, default: 128, description: That are forwarded}
                    requests_per_second: {type: integer, minimum: 1, default: 200}
                budget: *budget
                add_policies: *texts
                remove_policies: *texts
                add_secrets: *texts
                remove_secrets: *texts
                add_images: *texts
                remove_images: *texts
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        "201": {$ref: "#/components/responses/Tenant"}
        default: *error
    delete:
      operationId: removeTenant
      summary: Remove a tenant that has no sandboxes, with its tokens and images; its usage stays
      x-roles: *admins
      responses: *removed
  /v1/usage:
    get:
      operationId: listUsage
      summary: What each tenant used, in whole days of UTC
      x-roles: *anyone
      parameters:
        - *limit
        - *cursor
        - {name: tenant, in: query, description: "Also one that was removed", schema: *name}
        - {name: from, in: query, description: The first of this month if absent, schema: {type: string, format: date}}
        - {name: to, in: query, description: Today if absent, schema: {type: string, format: date}}
        - {name: by, in: query, schema: {enum: [total, month, day], default: total}}
      responses: {"200": {$ref: "#/components/responses/Usage"}, default: *error}

  /v1/policies:
    get:
      operationId: listPolicies
      summary: List policies
      x-roles: *anyone
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Policies"}, default: *error}
  /v1/policies/{name}:
    parameters: *named
    get:
      operationId: getPolicy
      summary: Show a policy, in its normal form
      x-roles: *anyone
      responses: {"200": &one-policy {$ref: "#/components/responses/Policy"}, default: *error}
    put:
      operationId: applyPolicy
      summary: Store a policy, and change the sandboxes that use it
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: *PolicyRules
      responses: {"200": *one-policy, "201": *one-policy, default: *error}
    delete:
      operationId: removePolicy
      summary: Remove a policy that no sandbox uses
      x-roles: *operators
      responses: *removed
  /v1/traffic:
    get:
      operationId: listTraffic
      summary: The gateways' decisions, folded, the newest first
      x-roles: *anyone
      parameters:
        - *limit
        - *cursor
        - {name: sandbox, in: query, schema: {type: string}}
        - {name: policy, in: query, schema: *name}
        - {name: outcome, in: query, schema: &outcome {enum: [denied, allowed, audited]}}
        - {name: since, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Traffic"}, default: *error}

  /v1/secrets:
    get:
      operationId: listSecrets
      summary: List secrets; a runner sees those that it may attach. No reply holds a value.
      x-roles: *anyone
      parameters: [*limit, *cursor, {name: state, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Secrets"}, default: *error}
  /v1/secrets/{name}:
    parameters: *named
    get:
      operationId: getSecret
      summary: Show a secret, and which nodes have its current version
      x-roles: *anyone
      responses: &one-secret {"200": &secret-reply {$ref: "#/components/responses/Secret"}, default: *error}
    put:
      operationId: setSecret
      summary: Store a secret with all its terms. The value may be left out unless the secret or a host is new.
      x-roles: *admins
      requestBody: &secret-body
        content:
          application/json:
            schema:
              type: object
              allOf: [*SecretTerms, *more]
              properties:
                value: &value {type: string, pattern: "^[!-~]{8,4096}$", writeOnly: true}
      responses: {"200": *secret-reply, "201": *secret-reply, default: *error}
    patch:
      operationId: amendSecret
      summary: Change only the keys given
      x-roles: *admins
      requestBody: *secret-body
      responses: *one-secret
    delete:
      operationId: removeSecret
      summary: Remove a secret that no sandbox has
      x-roles: *admins
      responses: *removed
  /v1/secrets/{name}/rotate:
    parameters: *named
    post:
      operationId: rotateSecret
      summary: Replace the value, which also ends a revocation; repeating it within an hour gives the same answer
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [value]
              properties:
                value: *value
                key_id: &key-id {type: [string, "null"], description: What its provider calls this key}
      responses: *one-secret
  /v1/secrets/{name}/revoke:
    parameters: *named
    post:
      operationId: revokeSecret
      summary: Erase the value and cut requests in flight
      x-roles: *operators
      responses: *one-secret
  /v1/secrets/{name}/revoked-upstream:
    parameters: *named
    post:
      operationId: confirmSecretRevoked
      summary: Record that an earlier key is revoked at its provider
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {version: {type: integer, description: All earlier ones if absent}}}
      responses: *one-secret
  /v1/alarms:
    get:
      operationId: listAlarms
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
      operationId: raiseAlarm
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
      operationId: listRollouts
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
      operationId: startRollout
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
                cold: *cold
                allow_reopen: {type: boolean}
                retry: {type: boolean, description: Take a kernel that an earlier rollout found bad}
      responses: {"201": {$ref: "#/components/responses/Rollout"}, default: *error}
  /v1/rollout-plans:
    post:
      operationId: planRollout
      summary: What a rollout would do; it changes nothing
      x-roles: *viewers
      requestBody: *proposal
      responses: {"200": {$ref: "#/components/responses/Plan"}, default: *error}
  /v1/rollouts/{id}:
    parameters: &rollout [{name: id, in: path, required: true, description: A number or `latest`, schema: {type: string}}]
    get:
      operationId: getRollout
      summary: Show a rollout
      x-roles: *viewers
      responses: &one-rollout {"200": {$ref: "#/components/responses/Rollout"}, default: *error}
  /v1/rollouts/{id}/pause:
    parameters: *rollout
    post:
      operationId: pauseRollout
      summary: Begin no more moves for now
      x-roles: *operators
      responses: *one-rollout
  /v1/rollouts/{id}/resume:
    parameters: *rollout
    post:
      operationId: resumeRollout
      summary: Go on
      x-roles: *operators
      responses: *one-rollout
  /v1/rollouts/{id}/abort:
    parameters: *rollout
    post:
      operationId: abortRollout
      summary: Move no more sandboxes
      x-roles: *operators
      responses: *one-rollout
  /v1/rollouts/{id}/rollback:
    parameters: *rollout
    post:
      operationId: rollBackRollout
      summary: Take its sandboxes back, if it is its channel's latest
      x-roles: *operators
      responses: *one-rollout

  /v1/events:
    get:
      operationId: listEvents
      summary: Up to 1000 events in order, or a stream of them
      description: >-
        At least the last 100,000 are kept. A stream starts with a line `{"after": ID}`, and has `{}` when there is
        nothing to say. To resume it, pass the last id that was seen.
      x-roles: *anyone
      parameters:
        - {name: after, in: query, description: "If absent, the newest; or a stream from now on", schema: {type: integer}}
        - {name: follow, in: query, schema: {type: boolean}}
        - {name: sandbox, in: query, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Events"}, default: *error}

  /v1/feeds:
    get:
      operationId: listFeeds
      summary: List feeds
      x-roles: *viewers
      parameters: [*limit, *cursor, {name: kind, in: query, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Feeds"}, default: *error}
    post:
      operationId: addFeed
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
      operationId: uploadFeed
      summary: Upload a feed of up to 2 GiB
      x-roles: *operators
      parameters: [{name: kind, in: query, schema: *kind}]
      requestBody: *file
      responses: *feed
    delete:
      operationId: removeFeed
      summary: Remove a feed
      x-roles: *operators
      responses: *removed
  /v1/feeds/{name}/sync:
    parameters: *named
    post:
      operationId: syncFeed
      summary: Fetch a feed now
      x-roles: *operators
      responses: *feed

  /v1/reporting-labels:
    get:
      operationId: listReportingLabels
      summary: The labels by which history is kept, and up to 200 of their values as KEY=VALUE
      x-roles: *anyone
      responses: {"200": {$ref: "#/components/responses/ReportingLabels"}, default: *error}
  /v1/coverage:
    get:
      operationId: getCoverage
      summary: The share of running sandboxes on each kernel and VMM at the period's end, and their counts over it
      x-roles: *anyone
      parameters: &question
        - &whose {name: tenant, in: query, description: "A runner's figures are always its tenant's", schema: *name}
        - *channel
        - *selector
        - &clock {name: clock, in: query, schema: &clocks {enum: [upstream, branch, disclosure]}}
        - &from {name: from, in: query, description: A date or a time, schema: {type: string}}
        - &to {name: to, in: query, description: "Now if absent; a date includes that day", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/KernelShares"}, default: *error}
  /v1/coverage/{cve}:
    parameters: *cve
    get:
      operationId: getCveCoverage
      summary: One CVE's way from upstream to the whole fleet
      x-roles: *anyone
      parameters: *question
      responses: {"200": {$ref: "#/components/responses/Coverage"}, default: *error}
  /v1/latency/hosts:
    get:
      operationId: getHostLatency
      summary: For each host kernel and VMM that a node has had, the time until no sandbox ran on an older one
      x-roles: *viewers
      responses:
        "200":
          description: The newest comes first
          content:
            application/json:
              schema:
                type: object
                properties:
                  releases:
                    type: array
                    items:
                      type: object
                      properties:
                        part: {enum: [kernel, vmm]}
                        name: {type: string}
                        state: {description: The fleet has had none older than a `first`, enum: [first, open, covered]}
                        released: &moment {type: [string, "null"], format: date-time}
                        first_seen: *moment
                        covered: *moment
                        sandboxes_on_older: {type: integer}
                        seconds: {type: [number, "null"], description: "From its release; so far, if it is open"}
        default: *error
  /v1/latency:
    get:
      operationId: getLatency
      summary: The figures for a period, and the CVEs behind them; docs/latency.md defines each
      x-roles: *anyone
      parameters:
        - *whose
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
        - {name: remedy, in: query, description: List only open CVEs with this remedy, schema: {enum: [update, branch, none]}}
        - name: only
          in: query
          description: List only the CVEs behind this count of the summary
          schema: {enum: [overdue, older_than_fleet, undated, at_least, exposed_again, sample]}
        - {name: open_on, in: query, description: List only those that are open on this kernel, schema: {type: string}}
        - {name: closed_on, in: query, description: List only those that are not, schema: {type: string}}
        - *offset
        - {name: limit, in: query, description: List at most this many; all if absent, schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/Latency"}, default: *error}

  /v1/incidents:
    get:
      operationId: listIncidents
      summary: List incidents and drills, the latest first
      x-roles: *viewers
      parameters:
        - *limit
        - *cursor
        - {name: state, in: query, schema: {enum: [open, closed]}}
        - {name: drill, in: query, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Incidents"}, default: *error}
    post:
      operationId: openIncident
      summary: Open an incident
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {title: {type: string, maxLength: 300}}}}}
      responses: &new-in-incident {"201": {$ref: "#/components/responses/Incident"}, default: *error}
  /v1/incidents/{id}:
    parameters: *rollout
    get:
      operationId: getIncident
      summary: Show an incident; the audit log has its timeline
      x-roles: *viewers
      responses: &one-incident {"200": {$ref: "#/components/responses/Incident"}, default: *error}
  /v1/incidents/{id}/notes:
    parameters: *rollout
    post:
      operationId: addIncidentNote
      summary: Add to its timeline
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {text: &note {type: string, maxLength: 4096}}}}}
      responses: *new-in-incident
  /v1/incidents/{id}/close:
    parameters: *rollout
    post:
      operationId: closeIncident
      summary: Close it, once it has no sandbox in quarantine
      x-roles: *operators
      requestBody: {content: {application/json: {schema: {type: object, properties: {resolution: *note}}}}}
      responses: *one-incident
  /v1/quarantines:
    post:
      operationId: quarantine
      summary: Cut off and freeze one sandbox, those that a selector picks now, or a node with all of its own
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: *QuarantineTargets
      responses: &targeted {"200": {$ref: "#/components/responses/Targets"}, default: *error}
  /v1/releases:
    post:
      operationId: release
      summary: End a quarantine; naming only an incident releases all of its sandboxes
      x-roles: *operators
      requestBody:
        content:
          application/json: {schema: {type: object, allOf: [*QuarantineTargets], properties: {stopped: {type: boolean}}}}
      responses: *targeted
  /v1/sandboxes/{name}/exhibits/{exhibit}:
    parameters:
      - *full-name
      - {name: exhibit, in: path, required: true, schema: {enum: [disk, console]}}
    get:
      operationId: readExhibit
      summary: Up to 1 MiB of a frozen sandbox's disk or console, from the next data at or after the offset
      x-roles: *operators
      parameters: [{name: offset, in: query, schema: {type: integer}}]
      responses: {"200": {$ref: "#/components/responses/Exhibit"}, default: *error}

  /v1/rotations:
    get:
      operationId: listRotations
      summary: List rotations of credentials, the latest first
      x-roles: *viewers
      parameters: [*limit, *cursor, *incident]
      responses: {"200": {$ref: "#/components/responses/Rotations"}, default: *error}
    post:
      operationId: startRotation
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
                incident: &which-incident {type: integer, description: "If absent, the latest that is open, or a new one"}
                dry_run: {type: boolean}
      responses: {"200": &rotation {$ref: "#/components/responses/Rotation"}, "201": *rotation, default: *error}
  /v1/rotations/{id}:
    parameters: &numbered [{name: id, in: path, required: true, schema: {type: integer}}]
    get:
      operationId: getRotation
      summary: Show one
      x-roles: *viewers
      responses: &one-rotation {"200": *rotation, default: *error}
  /v1/rotations/{id}/end:
    parameters: *numbered
    post:
      operationId: endRotation
      summary: Say that its command has done what it could
      x-roles: *operators
      responses: *one-rotation
  /v1/rotations/{id}/secrets/{name}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
      - {name: name, in: path, required: true, schema: *name}
    post:
      operationId: noteRotationStep
      summary: Record a step at a secret's provider
      x-roles: *operators
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {step: {enum: [minting, revoked-upstream]}, key_id: {type: string}}}
      responses: *one-rotation

  /v1/drills:
    post:
      operationId: startDrill
      summary: Set up a drill, with its decoys and its two sandboxes; it is cleared away after 15 minutes
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {node: *name, image: *name, channel: *name}}}}
      responses: {"201": {$ref: "#/components/responses/Drill"}, default: *error}
  /v1/drills/{id}/decoys:
    parameters: *rollout
    get:
      operationId: readDrillDecoys
      summary: What has reached its decoys
      x-roles: *operators
      responses: {"200": {$ref: "#/components/responses/Decoys"}, default: *error}
  /v1/drills/{id}/probe:
    parameters: *rollout
    post:
      operationId: probeDrillJail
      summary: Run the probe in a VMM's jail on its node
      x-roles: *operators
      responses: {"200": {$ref: "#/components/responses/Probe"}, default: *error}
  /v1/drills/{id}/end:
    parameters: *rollout
    post:
      operationId: endDrill
      summary: Keep its result, and clear it away
      x-roles: *operators
      requestBody:
        content: {application/json: {schema: {type: object, properties: {summary: *note, result: {description: Up to 64 KiB}}}}}
      responses: *one-incident

  /v1/audit:
    get:
      operationId: listAuditEntries
      summary: Entries of the audit log, in order; docs/incidents.md says how they are chained
      x-roles: *viewers
      parameters:
        - *limit
        - *incident
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
        - {name: before, in: query, schema: {type: integer, minimum: 1}}
        - {name: newest_first, in: query, schema: {type: boolean}}
      responses: {"200": {$ref: "#/components/responses/Audit"}, default: *error}
  /v1/posture:
    get:
      operationId: getPosture
      summary: How many nodes and sandboxes lack each safeguard
      x-roles: *viewers
      responses: {"200": {$ref: "#/components/responses/Posture"}, default: *error}

  /v1/backup:
    get:
      operationId: downloadBackup
      summary: A consistent copy of the coordinator's state, with its keys, as a tar under zstd
      x-roles: *admins
      responses: *download

  /v1/webhooks:
    get:
      operationId: listWebhooks
      summary: How the webhooks in the coordinator's configuration are faring
      x-roles: *viewers
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Webhooks"}, default: *error}
  /v1/session:
    get:
      operationId: getSession
      summary: Who the caller is
      x-roles: *viewers
      responses: &session {"200": {$ref: "#/components/responses/Session"}, default: *error}
    post:
      operationId: signIn
      summary: Set the cookies of a session, which reads as a viewer for seven days, or until the token ends
      x-roles: *viewers
      responses: *session
    delete:
      operationId: signOut
      summary: Clear them
      x-roles: *viewers
      responses: *session
  /metrics:
    get:
      operationId: getMetrics
      summary: For Prometheus
      x-roles: *viewers
      responses: {"200": {description: The metrics, content: {text/plain: {schema: {type: string}}}}, default: *error}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  schemas:
    Text: &text {type: string}
    TextOrNull: &maybe {type: [string, "null"]}
    Count: &count {type: integer, minimum: 0}
    NumberOrNull: &figure {type: [number, "null"]}
    Time: &time {type: [string, "null"], format: date-time}

    Token:
      type: object
      properties: {name: *name, role: *role, tenant: *maybe, created: *time, expires: *time}
    Tenant:
      type: object
      properties:
        name: *name
        id: {type: string, description: Tells it from an earlier or a later tenant of its name}
        tokens: *count
        policies: *texts
        secrets: *texts
        images: {type: array, items: *text, description: The shared ones that it was given}
        quota: *quota
        used:
          type: object
          properties: {sandboxes: *count, cpus: *count, memory_mib: *count, disk_mib: *count, images_mib: *count,
                       commands: *count, connections: *count}
        running: *count
        refusals: {type: integer, description: "Of its requests for their number, since the coordinator started"}
        budget: *budget
        spent: {type: object, properties: {requests: *count, bytes: *count, money: {type: number}}}
        created: *time
    UsageRow:
      type: object
      properties:
        period: {type: [string, "null"], description: "A day or a month, or null for the total"}
        tenant: *name
        tenant_id: *text
        sandbox_hours: {type: number}
        cpu_hours: {type: number}
        memory_gib_hours: {type: number}
        disk_gib_hours: {type: number}
        bytes_sent: *count
        bytes_received: *count
        brokered_requests: *count
        brokered_bytes: *count
        money: {type: number}
        money_estimated: {type: boolean}
    Node:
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
        changing: {type: integer, description: "Sandboxes that are starting, stopping or moving away"}
        moving_away: {type: integer, description: "Those that are to leave it, or whose copies it has yet to delete"}
        edges: {type: integer, description: That it is in touch with}
        on_older_vmm: *count
        cpus: *count
        cpus_used: *count
        spares: *count
        memory_mib: *count
        memory_mib_used: *count
        disk_mib: {type: [integer, "null"], description: The room that it has for its sandboxes' disks}
        disk_mib_used: {type: integer, description: Their full sizes}
        kernels: {type: array, items: *digest, description: Those that it has verified and holds ready}
        warnings: *texts
    Kernel:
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
    KernelName:
      type: [object, "null"]
      properties: {digest: *digest, release: *text}
    Channel:
      type: object
      properties: {name: *name, kernel: *KernelName, target: *KernelName, rollout: *figure}
    Image:
      type: object
      properties:
        {name: *name, tenant: *maybe, digest: *digest, size: *count, imported: *time, origin: *maybe,
         source_digest: {type: [string, "null"], description: "Of its manifest; for `docker save`, of its configuration"}}
    WholeImage:
      type: object
      allOf: [*Image, *more]
      properties:
        {environment: *labels, user: *maybe, folder: *maybe, entrypoint: *texts, command: *texts}
    Sandbox:
      type: object
      properties:
        name: *name
        tenant: *maybe
        id: *text
        state: {enum: [starting, running, swapping, stopping, stopped, pausing, paused, failed, removing, freezing, frozen]}
        cold: {type: boolean}
        idle_seconds: *figure
        on_expiry: *expiry
        wake_seconds: *figure
        metadata: *labels
        network: *network
        ports: *ports
        port_host: *maybe
        forked_from: {type: [string, "null"], description: That sandbox's id}
        parked: {type: boolean, description: "Its node's drain paused or stopped it, until that node is back in service"}
        node_move:
          description: Its last move to another node, until ten minutes after that has ended
          type: [object, "null"]
          properties:
            state: {enum: [waiting, copying, handing-over, landing, done, failed]}
            from: *name
            to: *name
            detail: {type: [string, "null"], description: What it waits for}
            error: *maybe
            cold_because: {type: [string, "null"], description: Why its processes did not go along}
            copied_bytes: {type: integer}
            started: *moment
            ended: *moment
        last_swap:
          type: [object, "null"]
          properties: {processes: {enum: [carried, cold, lost]}, reason: *maybe}
        incident: {type: [integer, "null"], description: Under which it is in quarantine}
        detail: *maybe
        node: *name
        node_silent: {type: boolean}
        node_quarantined: {type: boolean}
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
        last_kernel: *KernelName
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
    Price:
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
        web_search: {type: number, description: For each search that Anthropic's tool runs}
        tokens_per_second: {type: integer, description: The fastest that the model writes; 500 if absent}
    Prices:
      type: object
      description: By model, or by the start of its name and "*". Each is for a million tokens.
      additionalProperties: *Price
    SecretTerms:
      type: object
      properties:
        key_id: *key-id
        attach: {type: array, items: *name, description: "API tokens; if none, any operator's"}
        variable: {type: string, description: Where a task finds its token}
        hosts: {type: array, items: {type: string}, maxItems: 8, description: "Each NAME or NAME:PORT"}
        methods: *texts
        paths: *texts
        header: {type: [string, "null"], description: "One that carries the key, beside the usual ones"}
        token_seconds:
          {type: [number, "null"], maximum: 604800, description: "At least 5; else as long as a process of its task lives"}
        free: {type: boolean, description: Its requests cost no money}
        free_fields: *texts
        prices: *Prices
    Secret:
      type: object
      allOf: [*SecretTerms, *more]
      properties:
        name: *name
        state: {enum: [active, revoked, unreadable]}
        version: *count
        old_key_id: *maybe
        unrevoked_keys: {type: integer, description: Earlier keys that are not known to be revoked at their provider}
        tenants: {type: array, items: *text, description: That may give it to their sandboxes}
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
    Alarm:
      type: object
      properties:
        kind:
          enum: [foreign-token, decoy-used, vmm-killed, denial-burst,
                 rollout-halted, rolled-back, left-behind, deadline-missed, unknown-kernel, name-clash, stale-key,
                 backup-outdated, over-limit, autopilot-failed, end-of-life]
        subject: *text
        sandbox: {type: [string, "null"], description: "TENANT@NAME, if it is a tenant's"}
        node: *maybe
        detail: *text
        count: *count
        drill: {type: boolean}
        first: *time
        last: *time
    Event:
      type: object
      properties:
        id: *count
        time: *time
        kind:
          enum: [carried, drain-started, drain-cancelled, rebooted, paused, pause-failed, resumed, out-of-memory,
                 budget-spent, expired, removed, moved, move-failed, rollout-started, rollout-ended, kernel-revoked, alarm]
        subject: {type: string, description: "For an event of a sandbox, its name"}
        tenant: {type: [string, "null"], description: That sandbox's}
        detail: *text
        deadline: *time
    PolicyRules:
      type: object
      properties:
        name: *name
        mode: {enum: [enforce, audit]}
        allow: *texts
        deny: *texts
        bandwidth: {type: [string, "null"]}
        connections: {type: integer, default: 1024}
        connections_per_second: {type: integer, default: 200}
        queries_per_second: {type: integer, default: 500}
    Policy:
      type: object
      required: [name, mode, allow, deny, bandwidth, connections, connections_per_second, queries_per_second, sandboxes,
                 author, applied]
      allOf: [*PolicyRules, *more]
      properties:
        sandboxes: *count
        on_silent_nodes: {type: integer, description: "In the reply to a PUT: those of them that cannot be told yet"}
        author: *text
        applied: *time
    TrafficEntry:
      type: object
      properties:
        sandbox: *name
        tenant: *maybe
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
    RolloutTerms:
      type: object
      properties:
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
        cold: {type: boolean}
        auto_rollback: {type: boolean}
        soak_seconds: *figure
        drain_seconds: *figure
        health_timeout_seconds: *figure
    Rollout:
      type: object
      allOf: [*RolloutTerms, *more]
      properties:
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
        carried: {type: integer, description: "Moves that kept the sandbox's processes, those of its rollback too"}
        went_cold: *count
        lost_processes: {type: integer, description: "Moves that saved them, and could not restore them"}
        author: *text
        started: *time
        reached: {type: object, properties: {p50: *time, p95: *time, p100: *time}}
        ended: *time
    Feed:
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
    RemedyCounts:
      type: [object, "null"]
      description: The CVEs that are known to be open. With no records, a count of none is null.
      properties: {update: *figure, branch: *figure, none: *figure}
    Reach: &reach {enum: [user, network, root, hardware, unknown]}
    Decision:
      type: [object, "null"]
      properties:
        verdict: *verdict
        priority: *priority
        reason: *text
        author: *text
        token: *maybe
        time: *time
        evidence: {type: string, description: A hash of the facts that it was made on}
    JudgedKernel: {type: object, properties: {version: *text, release: *maybe, digest: *maybe}}
    Judgement:
      type: object
      properties:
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
    Triage:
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
        cve_count: {type: integer, description: In the whole list}
        cves: *judgements
    Cve:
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
        kernels: {type: array, items: {type: object, allOf: [*Judgement], properties: {kernel: *JudgedKernel}}}
        warnings: *texts
    Date:
      type: object
      properties:
        time: *time
        source: *maybe
        version: *maybe
        at_latest: {type: boolean, description: It happened then or earlier}
    Milestone:
      type: object
      properties:
        time: *time
        seconds: *figure
        ahead: {type: boolean, description: It came before the clock started}
    Timeline:
      type: object
      properties:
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
        priority_reason: *text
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
    Summary:
      type: object
      properties:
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
    Incident:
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
    QuarantineTargets:
      type: object
      properties:
        sandbox: *text
        selector: {type: string}
        node: *name
        reason: {type: string, maxLength: 300}
        incident: *which-incident
    Rotation:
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
    Preview:
      type: object
      properties:
        port: {type: integer}
        public: {type: boolean}
        url: {type: [string, "null"], description: Null for a viewer}
        created: *time
        expires: *time
    Basis:
      type: object
      properties:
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
        409 `exists` or `conflict`, 413 or 431 `too-large`, 429 `rate-limited`, `over-limit` or `no-room` with
        `Retry-After`, 500 `internal`, 502 `unreachable`, 503 `busy`. Of a file in a sandbox: 403 `permission-denied`,
        404 `no-such-file`, 507 `disk-full`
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
    NextSteps:
      description: The steps
      content:
        application/json:
          schema:
            type: object
            properties:
              steps:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      enum: [roll-out, rolling, build, feed, first-kernel, incident, revoke-key,
                             silent-nodes, contain, branch, wait]
                    summary: *text
                    command: *text
                    urgent: {type: boolean}
                    subject: {type: [string, "null"], description: "Its channel, incident, secret or CVE"}
                    kernel: *KernelName
                    cves: *bound
                    sandboxes: *bound
              warnings: *texts
    Matches:
      description: A group for each kind
      content:
        application/json:
          schema:
            type: object
            properties:
              groups:
                type: array
                items:
                  type: object
                  properties:
                    kind: *searchable
                    total: {type: [integer, "null"], description: Null if that kind could not be searched}
                    matches:
                      type: array
                      items:
                        type: object
                        required: [id, name, detail]
                        properties:
                          id: {type: string, description: As the routes of its kind take it}
                          name: *text
                          detail: *maybe
                          open_on: {type: array, items: *KernelName, description: Of a CVE}
              warnings: *texts
    FleetMap:
      description: The nodes
      content:
        application/json:
          schema:
            type: object
            properties:
              kernels: {type: array, items: *KernelName, description: In order of publication}
              nodes:
                type: array
                items:
                  type: object
                  properties:
                    name: *name
                    state: *text
                    service: *text
                    kernels: {type: object, additionalProperties: *count, description: By the first 12 digits of the digest}
                    resting: {type: integer, description: Sandboxes that run no kernel}
                    changing: {type: integer, description: Those that are to boot or to stop}
    PastKernels:
      description: The kernels, each with the minute in which it began
      content:
        application/json:
          schema:
            type: object
            properties:
              kernels: {type: array, items: {type: object, properties: {kernel: *KernelName, since: *time}}}
    Use:
      description: By its host's count. With no VM, it has only its disk.
      content:
        application/json:
          schema:
            type: object
            properties:
              cpus: {type: number, description: Over the last 5 to 10 seconds}
              cpu_seconds: {type: number, description: Since its VM started}
              memory_bytes: *count
              disk_bytes: *count
    ReportingLabels:
      description: The labels
      content:
        application/json:
          schema:
            type: object
            properties:
              keys: *texts
              labels: *texts
    Session:
      description: The caller
      content:
        application/json:
          schema:
            type: object
            properties:
              name: *text
              role: *role
              ends: *time
    NewToken:
      description: The token
      content:
        application/json:
          schema:
            type: object
            properties: {name: *name, role: *role, tenant: *maybe, created: *time, expires: *time, token: *text}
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
            allOf: [*Basis, *more]
            properties:
              total: *count
              kernels:
                type: array
                items:
                  type: object
                  properties:
                    {digest: *digest, release: *text, sandboxes: *count, percent: *figure, open_by_remedy: *RemedyCounts}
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
            allOf: [*Timeline, *Basis]
            properties:
              curve: {type: array, items: {type: object, properties: {time: *time, covered: *count, total: *count}}}
    Latency:
      description: The figures
      content:
        application/json:
          schema:
            type: object
            allOf: [*Basis, *more]
            properties:
              clock: *clocks
              summary: *Summary
              by_priority: &groups {type: array, items: {type: object, allOf: [*Summary], properties: {name: *text}}}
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
    Image: {description: An image, content: {application/json: {schema: *WholeImage}}}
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
    Tenant: {description: A tenant, content: {application/json: {schema: *Tenant}}}
    Tenants:
      description: A list
      content: {application/json: {schema: {type: object, properties: {tenants: {type: array, items: *Tenant}, next: *maybe}}}}
    Usage:
      description: A list
      content:
        application/json:
          schema: {type: object, properties: {usage: {type: array, items: *UsageRow}, from: *text, to: *text, next: *maybe}}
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
      content:
        application/json:
          schema: {type: object, properties: {sandboxes: {type: array, items: *Sandbox}, total: *bound, next: *maybe}}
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
