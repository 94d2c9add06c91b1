openapi: 3.1.0
info:
  title: Sayso
  version: 0.1.0
  description: Approvals for the OpenAI Agents SDK. Clients ignore unknown response fields.
  license:
    name: MIT
    identifier: MIT
paths:
  /v1/interruptions:
    post:
      operationId: submit_run
      tags:
      - Workers
      summary: Hand over a run that has paused
      description: 'Its pending calls become approvals. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Submit'
            example:
              agent: support
              requested_by: storefront
              snapshot:
                $schemaVersion: '1.26'
                current_step:
                  type: next_step_interruption
                  data:
                    interruptions:
                    - agent:
                        name: support
                      tool_name: refund
                      raw_item:
                        type: function_call
                        call_id: call_1
                        arguments: '{"cents": 500}'
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs:
    get:
      operationId: list_runs
      tags:
      - Runs
      summary: List runs, newest first
      description: 'Role: worker, reviewer, admin, app, auditor.'
      security:
      - key: []
      parameters:
      - name: status
        in: query
        required: false
        schema:
          enum:
          - cancelled
          - completed
          - failed
          - paused
          - ready
          - running
          - stuck
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: open
        in: query
        required: false
        schema:
          type: boolean
        description: Whether the run has yet to end. It is slower than `status`.
      - name: needs_admin
        in: query
        required: false
        schema:
          type: boolean
        description: Stuck, or ended with a call in doubt.
      - name: session_id
        in: query
        required: false
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - name: requested_by
        in: query
        required: false
        schema:
          type: string
        description: The run's `requested_by`, in any letter case.
      - name: since
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: until
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: metadata
        in: query
        required: false
        schema:
          type: array
          items:
            type: string
        description: KEY=VALUE in the run's metadata. Repeat it to require several.
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Run_'
              example:
                items:
                - id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  agent: support
                  agent_version: null
                  sdk_version: 0.28.0
                  schema_version: '1.26'
                  session_id: null
                  requested_by: storefront
                  metadata: {}
                  status: paused
                  leg: 1
                  attempts: 0
                  cancel_requested: false
                  approvals:
                  - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    leg: 1
                    position: 0
                    kind: function
                    call_id: call_1
                    agent: support
                    tool: refund
                    namespace: null
                    server: null
                    arguments:
                      cents: 500
                    arguments_raw: '{"cents": 500}'
                    arguments_error: null
                    annotations: null
                    digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                    status: pending
                    execution: not_started
                    votes: []
                    decided_by: []
                    quorum: 1
                    groups: []
                    rule: null
                    rule_error: null
                    policy_version: 0
                    requested_by: storefront
                    created_at: '2026-01-15T09:30:00Z'
                    expires_at: null
                    settled_at: null
                    replaced_by: null
                    tool_change: null
                    rule_message: null
                    run_agent: ''
                    editable: []
                    original_arguments: null
                    original_arguments_raw: null
                    edits: []
                    answer: null
                    escalates_at: null
                    escalated_to: []
                    confirm: false
                    via: null
                    fingerprint: null
                    missing: []
                    can:
                      approve: false
                      edit: false
                      answer: false
                      reason: null
                    blocked_by: null
                    earlier_error: null
                    answer_salt: null
                    facts: null
                    facts_error: null
                    asked_again: null
                    over_budget: null
                    valid_until: null
                    tenant: null
                    not_started_because: null
                  output: null
                  error: null
                  stuck: null
                  waiting: null
                  created_at: '2026-01-15T09:30:00Z'
                  updated_at: '2026-01-15T09:30:00Z'
                  ended_at: null
                  erased_at: null
                  queued_behind: null
                  last_agent: null
                  last_response_id: null
                  usage: null
                  waits_for: null
                  hold_id: null
                  format: openai-agents-python
                  steps_in_doubt: []
                  tenant: null
                  traceparent: null
                next_cursor: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    post:
      operationId: start_run
      tags:
      - Workers
      summary: Start a run under a lease, so that its first leg is recovered like any other
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Start'
            example:
              agent: support
              input: Refund order A1
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Started'
              example:
                run:
                  id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  agent: support
                  agent_version: null
                  sdk_version: 0.28.0
                  schema_version: '1.26'
                  session_id: null
                  requested_by: storefront
                  metadata: {}
                  status: running
                  leg: 1
                  attempts: 0
                  cancel_requested: false
                  approvals: []
                  output: null
                  error: null
                  stuck: null
                  waiting: null
                  created_at: '2026-01-15T09:30:00Z'
                  updated_at: '2026-01-15T09:30:00Z'
                  ended_at: null
                  erased_at: null
                  queued_behind: null
                  last_agent: null
                  last_response_id: null
                  usage: null
                  waits_for: null
                  hold_id: null
                  format: openai-agents-python
                  steps_in_doubt: []
                  tenant: null
                  traceparent: null
                lease: lease_example
                lease_seconds: 30
                memo: {}
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/claims:
    post:
      operationId: claim_run
      tags:
      - Workers
      summary: Lease a ready run, with its snapshot and decisions
      description: 'Send heartbeats until you end the leg. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ClaimRequest'
            example:
              agents:
              - name: support
              formats:
              - openai-agents-python
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Claim'
              example:
                run:
                  id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  agent: support
                  agent_version: null
                  sdk_version: 0.28.0
                  schema_version: '1.26'
                  session_id: null
                  requested_by: storefront
                  metadata: {}
                  status: running
                  leg: 1
                  attempts: 0
                  cancel_requested: false
                  approvals: []
                  output: null
                  error: null
                  stuck: null
                  waiting: null
                  created_at: '2026-01-15T09:30:00Z'
                  updated_at: '2026-01-15T09:30:00Z'
                  ended_at: null
                  erased_at: null
                  queued_behind: null
                  last_agent: null
                  last_response_id: null
                  usage: null
                  waits_for: null
                  hold_id: null
                  format: openai-agents-python
                  steps_in_doubt: []
                  tenant: null
                  traceparent: null
                lease: lease_example
                lease_seconds: 30
                memo: {}
                snapshot: '{"$schemaVersion": "1.26"}'
                decisions:
                - approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  position: 0
                  call_id: call_1
                  approved: true
                  message: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  server: null
                  fingerprint: null
                  arguments: null
                  arguments_raw: null
                  answer: null
                carried: []
                steps: []
                input: null
                context: null
                max_turns: null
                history: false
                packed_snapshot: null
                suspect: false
                start_with: null
                stream: false
        '204':
          description: No run is ready for this worker.
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/heartbeat:
    post:
      operationId: renew_lease
      tags:
      - Workers
      summary: Renew the lease
      description: 'Send one every third of `lease_seconds`. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Leased'
            example:
              lease: lease_example
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Heartbeat'
              example:
                lease_seconds: 30
                cancel_requested: false
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/steps:
    get:
      operationId: list_steps
      tags:
      - Runs
      summary: List the run's model exchanges and tool calls, oldest first
      description: 'Role: worker, reviewer, admin, app, auditor.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Step_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    post:
      operationId: record_steps
      tags:
      - Workers
      summary: Write to the journal
      description: 'The result of a step is taken even after its lease ran out. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Steps'
            example:
              lease: lease_example
              steps:
              - key: apr_19bc0f6d1c4a93b27f60c8d1e55
                kind: tool
                name: refund
                status: started
                approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/subject:
    post:
      operationId: take_subject
      tags:
      - Workers
      summary: Take the subject of a call's facts
      description: 'Then read the facts again, and report the start. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TakeSubject'
            example:
              lease: lease_example
              key: apr_19bc0f6d1c4a93b27f60c8d1e55
              subject: order A1
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SubjectTaken'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/text:
    post:
      operationId: add_text
      tags:
      - Workers
      summary: Pass the model's text on to the followers of a run that has `stream`
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewText'
            example:
              lease: lease_example
              key: model:0
              text: Order A1 is
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Heartbeat'
              example:
                lease_seconds: 30
                cancel_requested: false
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/interruptions:
    post:
      operationId: pause_run
      tags:
      - Workers
      summary: End the leg with another pause
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Pause'
            example:
              lease: lease_example
              snapshot:
                $schemaVersion: '1.26'
                current_step:
                  type: next_step_interruption
                  data:
                    interruptions:
                    - agent:
                        name: support
                      tool_name: refund
                      raw_item:
                        type: function_call
                        call_id: call_1
                        arguments: '{"cents": 500}'
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/complete:
    post:
      operationId: complete_run
      tags:
      - Workers
      summary: End the run with its output
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Complete'
            example:
              lease: lease_example
              output: Order A1 is refunded.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/fail:
    post:
      operationId: fail_run
      tags:
      - Workers
      summary: End the attempt with an error
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Fail'
            example:
              lease: lease_example
              error: The model answered 500.
              retryable: true
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/release:
    post:
      operationId: release_run
      tags:
      - Workers
      summary: Give the run back for another worker
      description: 'Without a journal, send `nothing_started` if no approved call has. Otherwise they are in doubt.
        Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Release'
            example:
              lease: lease_example
              nothing_started: true
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/uploads/{upload_id}/{part}:
    put:
      operationId: upload_part
      tags:
      - Workers
      summary: Send part of a large body
      description: 'The request that uses it has `Sayso-Upload: ID; parts=COUNT` and no body. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: upload_id
        in: path
        required: true
        schema:
          type: string
      - name: part
        in: path
        required: true
        schema:
          type: integer
          minimum: 0
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: object
                additionalProperties:
                  type: integer
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/enqueue:
    post:
      operationId: enqueue_run
      tags:
      - Runs
      summary: Start a run that any worker of its agent may take
      description: 'Role: worker, admin, app.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Enqueue'
            example:
              agent: support
              session_id: c-42
              input: Refund order A1
              on_busy: queue
      responses:
        '202':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/stream:
    get:
      operationId: follow_run
      tags:
      - Runs
      summary: Follow a run to its end, as server-sent events
      description: 'They are `run` (a StatusChange), `step` (a Step without its content) and `delta`. Resume with
        the header Last-Event-ID. Role: worker, reviewer, admin, app, auditor.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            text/event-stream:
              schema:
                type: object
                properties:
                  event:
                    enum:
                    - run
                    - step
                    - delta
                  id:
                    type: string
                  data:
                    type: string
                    contentMediaType: application/json
                    contentSchema:
                      anyOf:
                      - $ref: '#/components/schemas/StatusChange'
                      - $ref: '#/components/schemas/Step'
                      - $ref: '#/components/schemas/Delta'
        '204':
          description: The run has ended, and nothing is left to send.
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}:
    delete:
      operationId: erase_run
      tags:
      - Runs
      summary: Erase the content of an ended run
      description: 'Who decided on which tool, and when, stays. Role: admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    get:
      operationId: get_run
      tags:
      - Runs
      summary: Read a run
      description: 'With `wait`, the answer comes once it has ended or is stuck, or time is up. Role: worker, reviewer,
        admin, app, auditor.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - name: wait
        in: query
        required: false
        schema:
          type: number
          minimum: 0
          maximum: 60
        description: A long poll, in seconds.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/cancel:
    post:
      operationId: cancel_run
      tags:
      - Runs
      summary: Cancel an open run
      description: 'A running one starts nothing new, and ends once the calls in flight report. Role: worker, reviewer,
        admin, app.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Cancel'
            example:
              reason: The customer withdrew the request.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/resolve:
    post:
      operationId: resolve_run
      tags:
      - Runs
      summary: Settle a stuck run
      description: '`step_id` is needed when several calls are in doubt. Role: admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Resolve'
            example:
              action: done
              output: Refunded 500 cents.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
              example:
                id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                agent: support
                agent_version: null
                sdk_version: 0.28.0
                schema_version: '1.26'
                session_id: null
                requested_by: storefront
                metadata: {}
                status: paused
                leg: 1
                attempts: 0
                cancel_requested: false
                approvals:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                output: null
                error: null
                stuck: null
                waiting: null
                created_at: '2026-01-15T09:30:00Z'
                updated_at: '2026-01-15T09:30:00Z'
                ended_at: null
                erased_at: null
                queued_behind: null
                last_agent: null
                last_response_id: null
                usage: null
                waits_for: null
                hold_id: null
                format: openai-agents-python
                steps_in_doubt: []
                tenant: null
                traceparent: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/erasures:
    post:
      operationId: erase_customer
      tags:
      - Runs
      summary: Erase a customer's content, name and session ids
      description: 'Open runs are left alone. Role: admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Customer'
            example:
              requested_by: customer@example.com
              dry_run: true
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals:
    get:
      operationId: list_approvals
      tags:
      - Approvals
      summary: List approvals, oldest first
      description: '`agent` is the one that asked, which may be a sub-agent. Role: reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: status
        in: query
        required: false
        schema:
          enum:
          - approved
          - cancelled
          - expired
          - pending
          - rejected
      - name: run_id
        in: query
        required: false
        schema:
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: tool
        in: query
        required: false
        schema:
          type: string
      - name: run_agent
        in: query
        required: false
        schema:
          type: string
      - name: needs_me
        in: query
        required: false
        schema:
          type: boolean
        description: Only pending calls that you may approve and have not voted on.
      - name: session_id
        in: query
        required: false
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - name: requested_by
        in: query
        required: false
        schema:
          type: string
        description: The run's `requested_by`, in any letter case.
      - name: since
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: until
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: metadata
        in: query
        required: false
        schema:
          type: array
          items:
            type: string
        description: KEY=VALUE in the run's metadata. Repeat it to require several.
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Approval_'
              example:
                items:
                - id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  leg: 1
                  position: 0
                  kind: function
                  call_id: call_1
                  agent: support
                  tool: refund
                  namespace: null
                  server: null
                  arguments:
                    cents: 500
                  arguments_raw: '{"cents": 500}'
                  arguments_error: null
                  annotations: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  status: pending
                  execution: not_started
                  votes: []
                  decided_by: []
                  quorum: 1
                  groups: []
                  rule: null
                  rule_error: null
                  policy_version: 0
                  requested_by: storefront
                  created_at: '2026-01-15T09:30:00Z'
                  expires_at: null
                  settled_at: null
                  replaced_by: null
                  tool_change: null
                  rule_message: null
                  run_agent: ''
                  editable: []
                  original_arguments: null
                  original_arguments_raw: null
                  edits: []
                  answer: null
                  escalates_at: null
                  escalated_to: []
                  confirm: false
                  via: null
                  fingerprint: null
                  missing: []
                  can:
                    approve: false
                    edit: false
                    answer: false
                    reason: null
                  blocked_by: null
                  earlier_error: null
                  answer_salt: null
                  facts: null
                  facts_error: null
                  asked_again: null
                  over_budget: null
                  valid_until: null
                  tenant: null
                  not_started_because: null
                next_cursor: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals/{approval_id}:
    get:
      operationId: get_approval
      tags:
      - Approvals
      summary: Read an approval
      description: 'Role: reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: approval_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
              example:
                id: apr_19bc0f6d1c4a93b27f60c8d1e55
                run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                leg: 1
                position: 0
                kind: function
                call_id: call_1
                agent: support
                tool: refund
                namespace: null
                server: null
                arguments:
                  cents: 500
                arguments_raw: '{"cents": 500}'
                arguments_error: null
                annotations: null
                digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                status: pending
                execution: not_started
                votes: []
                decided_by: []
                quorum: 1
                groups: []
                rule: null
                rule_error: null
                policy_version: 0
                requested_by: storefront
                created_at: '2026-01-15T09:30:00Z'
                expires_at: null
                settled_at: null
                replaced_by: null
                tool_change: null
                rule_message: null
                run_agent: ''
                editable: []
                original_arguments: null
                original_arguments_raw: null
                edits: []
                answer: null
                escalates_at: null
                escalated_to: []
                confirm: false
                via: null
                fingerprint: null
                missing: []
                can:
                  approve: false
                  edit: false
                  answer: false
                  reason: null
                blocked_by: null
                earlier_error: null
                answer_salt: null
                facts: null
                facts_error: null
                asked_again: null
                over_budget: null
                valid_until: null
                tenant: null
                not_started_because: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals/{approval_id}/context:
    get:
      operationId: get_approval_context
      tags:
      - Approvals
      summary: Read what surrounds a call
      description: 'That is its tool, its defaults, the conversation and its siblings. Role: reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: approval_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApprovalContext'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals/{approval_id}/approve:
    post:
      operationId: approve_call
      tags:
      - Approvals
      summary: Vote for the call
      description: 'The same vote again changes nothing. Role: reviewer, admin, app.'
      security:
      - key: []
      parameters:
      - name: approval_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Approve'
            example:
              comment: Checked against the order.
              digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
              example:
                id: apr_19bc0f6d1c4a93b27f60c8d1e55
                run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                leg: 1
                position: 0
                kind: function
                call_id: call_1
                agent: support
                tool: refund
                namespace: null
                server: null
                arguments:
                  cents: 500
                arguments_raw: '{"cents": 500}'
                arguments_error: null
                annotations: null
                digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                status: pending
                execution: not_started
                votes: []
                decided_by: []
                quorum: 1
                groups: []
                rule: null
                rule_error: null
                policy_version: 0
                requested_by: storefront
                created_at: '2026-01-15T09:30:00Z'
                expires_at: null
                settled_at: null
                replaced_by: null
                tool_change: null
                rule_message: null
                run_agent: ''
                editable: []
                original_arguments: null
                original_arguments_raw: null
                edits: []
                answer: null
                escalates_at: null
                escalated_to: []
                confirm: false
                via: null
                fingerprint: null
                missing: []
                can:
                  approve: false
                  edit: false
                  answer: false
                  reason: null
                blocked_by: null
                earlier_error: null
                answer_salt: null
                facts: null
                facts_error: null
                asked_again: null
                over_budget: null
                valid_until: null
                tenant: null
                not_started_because: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals/{approval_id}/reject:
    post:
      operationId: reject_call
      tags:
      - Approvals
      summary: Refuse the call
      description: 'The run resumes, and the model reads that it was refused. Role: reviewer, admin, app.'
      security:
      - key: []
      parameters:
      - name: approval_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Reject'
            example:
              message: The order has not been returned.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
              example:
                id: apr_19bc0f6d1c4a93b27f60c8d1e55
                run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                leg: 1
                position: 0
                kind: function
                call_id: call_1
                agent: support
                tool: refund
                namespace: null
                server: null
                arguments:
                  cents: 500
                arguments_raw: '{"cents": 500}'
                arguments_error: null
                annotations: null
                digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                status: pending
                execution: not_started
                votes: []
                decided_by: []
                quorum: 1
                groups: []
                rule: null
                rule_error: null
                policy_version: 0
                requested_by: storefront
                created_at: '2026-01-15T09:30:00Z'
                expires_at: null
                settled_at: null
                replaced_by: null
                tool_change: null
                rule_message: null
                run_agent: ''
                editable: []
                original_arguments: null
                original_arguments_raw: null
                edits: []
                answer: null
                escalates_at: null
                escalated_to: []
                confirm: false
                via: null
                fingerprint: null
                missing: []
                can:
                  approve: false
                  edit: false
                  answer: false
                  reason: null
                blocked_by: null
                earlier_error: null
                answer_salt: null
                facts: null
                facts_error: null
                asked_again: null
                over_budget: null
                valid_until: null
                tenant: null
                not_started_because: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals/{approval_id}/edit:
    post:
      operationId: edit_call
      tags:
      - Approvals
      summary: Correct the call's arguments, and vote for the result
      description: 'A rule must list the fields as `editable`. Role: reviewer, admin.'
      security:
      - key: []
      parameters:
      - name: approval_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Edit'
            example:
              arguments:
                cents: 50
              digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
              comment: The order was for 50 cents.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
              example:
                id: apr_19bc0f6d1c4a93b27f60c8d1e55
                run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                leg: 1
                position: 0
                kind: function
                call_id: call_1
                agent: support
                tool: refund
                namespace: null
                server: null
                arguments:
                  cents: 500
                arguments_raw: '{"cents": 500}'
                arguments_error: null
                annotations: null
                digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                status: pending
                execution: not_started
                votes: []
                decided_by: []
                quorum: 1
                groups: []
                rule: null
                rule_error: null
                policy_version: 0
                requested_by: storefront
                created_at: '2026-01-15T09:30:00Z'
                expires_at: null
                settled_at: null
                replaced_by: null
                tool_change: null
                rule_message: null
                run_agent: ''
                editable: []
                original_arguments: null
                original_arguments_raw: null
                edits: []
                answer: null
                escalates_at: null
                escalated_to: []
                confirm: false
                via: null
                fingerprint: null
                missing: []
                can:
                  approve: false
                  edit: false
                  answer: false
                  reason: null
                blocked_by: null
                earlier_error: null
                answer_salt: null
                facts: null
                facts_error: null
                asked_again: null
                over_budget: null
                valid_until: null
                tenant: null
                not_started_because: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/approvals/{approval_id}/answer:
    post:
      operationId: answer_call
      tags:
      - Approvals
      summary: Give the result in place of the tool
      description: 'A rule must make the call `answerable`. Role: reviewer, admin.'
      security:
      - key: []
      parameters:
      - name: approval_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Answer'
            example:
              output: Ship it to the new address.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
              example:
                id: apr_19bc0f6d1c4a93b27f60c8d1e55
                run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                leg: 1
                position: 0
                kind: function
                call_id: call_1
                agent: support
                tool: refund
                namespace: null
                server: null
                arguments:
                  cents: 500
                arguments_raw: '{"cents": 500}'
                arguments_error: null
                annotations: null
                digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                status: pending
                execution: not_started
                votes: []
                decided_by: []
                quorum: 1
                groups: []
                rule: null
                rule_error: null
                policy_version: 0
                requested_by: storefront
                created_at: '2026-01-15T09:30:00Z'
                expires_at: null
                settled_at: null
                replaced_by: null
                tool_change: null
                rule_message: null
                run_agent: ''
                editable: []
                original_arguments: null
                original_arguments_raw: null
                edits: []
                answer: null
                escalates_at: null
                escalated_to: []
                confirm: false
                via: null
                fingerprint: null
                missing: []
                can:
                  approve: false
                  edit: false
                  answer: false
                  reason: null
                blocked_by: null
                earlier_error: null
                answer_salt: null
                facts: null
                facts_error: null
                asked_again: null
                over_budget: null
                valid_until: null
                tenant: null
                not_started_because: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/holds:
    get:
      operationId: list_holds
      tags:
      - Holds
      summary: List the holds in force, newest first
      description: 'Role: worker, reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: Also those that have been lifted.
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Hold_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    post:
      operationId: place_hold
      tags:
      - Holds
      summary: Stop calls
      description: 'Once this has answered, no matching call starts, and no decision is lost. Role: reviewer, admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewHold'
            example:
              reason: Refunds are going out twice.
              tool: refund
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Hold'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/holds/{hold_id}:
    get:
      operationId: get_hold
      tags:
      - Holds
      summary: Read a hold, with the calls that wait for it
      description: 'Role: worker, reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: hold_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Hold'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/holds/{hold_id}/lift:
    post:
      operationId: lift_hold
      tags:
      - Holds
      summary: Lift a hold
      description: 'The runs that waited for it go on by themselves. Role: admin.'
      security:
      - key: []
      parameters:
      - name: hold_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Lift'
            example:
              comment: The fix is deployed.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Hold'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions:
    get:
      operationId: list_sessions
      tags:
      - Sessions
      summary: List sessions, newest first
      description: 'Role: worker, reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Session_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}:
    delete:
      operationId: erase_session
      tags:
      - Sessions
      summary: Erase an idle session's history, and the content of its runs
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    get:
      operationId: get_session
      tags:
      - Sessions
      summary: Read a session's status, and ask whether it may be compacted
      description: 'Role: worker, reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}/items:
    post:
      operationId: append_items
      tags:
      - Sessions
      summary: Append to the history, creating the session
      description: 'Refused while a run is open, or for an output without its call. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewItems'
            example:
              items:
              - role: user
                content: Refund order A1
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    delete:
      operationId: clear_items
      tags:
      - Sessions
      summary: Empty the history
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    get:
      operationId: get_items
      tags:
      - Sessions
      summary: Read the history
      description: 'A session that has never been written is empty. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          maximum: 2147483647
        description: Only the newest items.
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Items'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}/items/pop:
    post:
      operationId: pop_item
      tags:
      - Sessions
      summary: Remove the newest item and return it
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Items'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}/compaction:
    post:
      operationId: compact_session
      tags:
      - Sessions
      summary: Replace the history, or its start, in one step
      description: 'Without `through`, it is refused while a run or a group is open, or if the history has changed.
        With it, it is refused only if those items have changed, or a call of no run is open. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Replacement'
            example:
              version: 12
              items:
              - type: compaction
                encrypted_content: gAAAAAB
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '202':
          description: A run is under way. The replacement is applied as that run ends.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}/compaction/start:
    post:
      operationId: start_summary
      tags:
      - Sessions
      summary: Ask for the turn to make a summary, so that two workers do not pay for the same one
      description: 'Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SummaryStart'
            example:
              version: 12
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SummaryTurn'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}/compaction/failure:
    post:
      operationId: fail_summary
      tags:
      - Sessions
      summary: Say why no summary came
      description: 'The next turn to make one is granted only after a while. Role: worker, admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SummaryFailure'
            example:
              error: The provider has no compact endpoint.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/sessions/{session_id}/repair:
    post:
      operationId: repair_session
      tags:
      - Sessions
      summary: Close open calls that belong to no open run
      description: 'Their outcome is unknown unless a journal has it. Role: admin.'
      security:
      - key: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
              example:
                id: c-42
                version: 12
                length: 30
                open_run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                held: null
                compaction:
                  allowed: false
                  blockers:
                  - reason: open_call
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                    call_id: call_1
                    tool: refund
                    approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  is_waiting: false
                  compacted_at: null
                  last_error: null
                  retry_at: null
                  total_tokens: 0
                tenant: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/events:
    get:
      operationId: list_events
      tags:
      - Events
      summary: Read or follow the audit trail, oldest first
      description: '`next_cursor` is null only on an empty page without `wait`. Role: reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: query
        required: false
        schema:
          type: string
      - name: type
        in: query
        required: false
        schema:
          type: string
        description: A type, or a pattern such as `run.*`.
      - name: actor
        in: query
        required: false
        schema:
          type: string
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      - name: since
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: until
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      - name: wait
        in: query
        required: false
        schema:
          type: number
          minimum: 0
          maximum: 60
        description: A long poll, in seconds.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Event_'
              example:
                items:
                - id: evt_19bc0f6d1c9
                  type: run.paused
                  timestamp: '2026-01-15T09:30:00Z'
                  actor: worker-1
                  sequence: 2
                  data:
                    run_id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  hash: null
                  salts: {}
                  erased: {}
                next_cursor: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/events/checkpoint:
    get:
      operationId: get_checkpoint
      tags:
      - Events
      summary: Read the end of the audit trail, to hold it against later
      description: 'It needs a key that sees all agents and tenants. Role: reviewer, admin, auditor.'
      security:
      - key: []
      parameters: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Checkpoint'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks:
    post:
      operationId: create_webhook
      tags:
      - Webhooks
      summary: Subscribe an endpoint
      description: 'Private and loopback addresses must be listed in SAYSO_WEBHOOK_ALLOW. Role: admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewWebhook'
            example:
              url: https://example.com/hooks/sayso
              events:
              - run.*
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                id: whk_19bc0f6d1c7
                kind: webhook
                url: https://example.com/hooks/sayso
                events:
                - run.*
                agents: null
                enabled: true
                created_at: '2026-01-15T09:30:00Z'
                secret: null
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    get:
      operationId: list_webhooks
      tags:
      - Webhooks
      summary: List endpoints, the notifiers of SAYSO_NOTIFY included
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Webhook_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}:
    delete:
      operationId: delete_webhook
      tags:
      - Webhooks
      summary: Remove an endpoint and its deliveries
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                id: whk_19bc0f6d1c7
                kind: webhook
                url: https://example.com/hooks/sayso
                events:
                - run.*
                agents: null
                enabled: true
                created_at: '2026-01-15T09:30:00Z'
                secret: null
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    get:
      operationId: get_webhook
      tags:
      - Webhooks
      summary: Read an endpoint
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                id: whk_19bc0f6d1c7
                kind: webhook
                url: https://example.com/hooks/sayso
                events:
                - run.*
                agents: null
                enabled: true
                created_at: '2026-01-15T09:30:00Z'
                secret: null
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    patch:
      operationId: update_webhook
      tags:
      - Webhooks
      summary: Change an endpoint's URL or filters
      description: 'Its secret and its pending deliveries stay. Only those of tenants that it may no longer get
        are dropped. Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookChange'
            example:
              url: https://example.com/hooks/moved
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                id: whk_19bc0f6d1c7
                kind: webhook
                url: https://example.com/hooks/sayso
                events:
                - run.*
                agents: null
                enabled: true
                created_at: '2026-01-15T09:30:00Z'
                secret: null
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}/rotate:
    post:
      operationId: rotate_webhook
      tags:
      - Webhooks
      summary: Replace the signing secret
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rotation'
            example:
              overlap_seconds: 3600
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                id: whk_19bc0f6d1c7
                kind: webhook
                url: https://example.com/hooks/sayso
                events:
                - run.*
                agents: null
                enabled: true
                created_at: '2026-01-15T09:30:00Z'
                secret: null
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}/enable:
    post:
      operationId: enable_webhook
      tags:
      - Webhooks
      summary: Enable an endpoint that a 410 disabled
      description: 'Events from meanwhile are among its failed deliveries. Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Enabling'
            example:
              resend_failed: true
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
              example:
                id: whk_19bc0f6d1c7
                kind: webhook
                url: https://example.com/hooks/sayso
                events:
                - run.*
                agents: null
                enabled: true
                created_at: '2026-01-15T09:30:00Z'
                secret: null
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}/test:
    post:
      operationId: test_webhook
      tags:
      - Webhooks
      summary: Queue a `webhook.test` event for this endpoint alone
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Delivery'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}/deliveries:
    get:
      operationId: list_deliveries
      tags:
      - Webhooks
      summary: List deliveries with their attempts, newest first
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      - name: status
        in: query
        required: false
        schema:
          enum:
          - delivered
          - failed
          - pending
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Delivery_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}/deliveries/{event_id}:
    get:
      operationId: get_delivery
      tags:
      - Webhooks
      summary: Read a delivery
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      - name: event_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Delivery'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/webhooks/{webhook_id}/deliveries/{event_id}/resend:
    post:
      operationId: resend_delivery
      tags:
      - Webhooks
      summary: Send a delivery again, under the same id and with a fresh retry schedule
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: webhook_id
        in: path
        required: true
        schema:
          type: string
      - name: event_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Delivery'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/policy:
    get:
      operationId: get_policy
      tags:
      - Policy
      summary: Read the rules
      description: 'Role: admin, auditor.'
      security:
      - key: []
      parameters:
      - name: version
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          maximum: 2147483647
        description: By default the current one.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Policy'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    put:
      operationId: put_policy
      tags:
      - Policy
      summary: Replace the rules with a new version
      description: 'Approvals that exist already keep what was asked of them. Role: admin.'
      security:
      - key: []
      parameters: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rules'
            example:
              rules:
              - name: large refunds
                when: tool == "refund" && args.cents > 10000
                action: review
                quorum: 2
                groups:
                - finance
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Policy'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/policy/test:
    post:
      operationId: test_policy
      tags:
      - Policy
      summary: Show what a draft would have done to past approvals
      description: 'Nothing is saved. Role: admin.'
      security:
      - key: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 100000
        description: How many of the newest calls to try. By default 1,000, or with `since` all.
      - name: since
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: until
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: sum
        in: query
        required: false
        schema:
          type: string
        description: CEL for an amount to add up.
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rules'
            example:
              rules:
              - name: large refunds
                when: tool == "refund" && args.cents > 10000
                action: review
                quorum: 2
                groups:
                - finance
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Trials'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/budgets:
    get:
      operationId: list_budgets
      tags:
      - Policy
      summary: List the budgets of the rules in force, with what is used of each
      description: 'Role: reviewer, admin, auditor.'
      security:
      - key: []
      parameters:
      - name: tenant
        in: query
        required: false
        schema:
          type: string
        description: In any letter case. A caller who has one tenant need not name it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BudgetsInUse'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/traces:
    get:
      operationId: list_traces
      tags:
      - Upgrades
      summary: List the ended runs that the Python library recorded, newest first
      description: 'With `other_formats`, it lists those of other workers instead, which cannot be replayed. Role:
        admin.'
      security:
      - key: []
      parameters:
      - name: status
        in: query
        required: false
        schema:
          enum:
          - completed
          - failed
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: since
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: until
        in: query
        required: false
        schema:
          type: string
        description: A date (midnight UTC), or an ISO 8601 time with its offset.
      - name: other_formats
        in: query
        required: false
        schema:
          type: boolean
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Outline_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/export:
    post:
      operationId: export_run
      tags:
      - Upgrades
      summary: Read all that is recorded of a run
      description: 'The read is audited. Role: admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Export'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/runs/{run_id}/inspect:
    post:
      operationId: inspect_run
      tags:
      - Upgrades
      summary: Read what a claim of an open run would give, without taking a lease
      description: 'The read is audited. Role: admin.'
      security:
      - key: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Claim'
              example:
                run:
                  id: run_19bc0f6d1c05e1f0a7c4d2b9e83
                  agent: support
                  agent_version: null
                  sdk_version: 0.28.0
                  schema_version: '1.26'
                  session_id: null
                  requested_by: storefront
                  metadata: {}
                  status: running
                  leg: 1
                  attempts: 0
                  cancel_requested: false
                  approvals: []
                  output: null
                  error: null
                  stuck: null
                  waiting: null
                  created_at: '2026-01-15T09:30:00Z'
                  updated_at: '2026-01-15T09:30:00Z'
                  ended_at: null
                  erased_at: null
                  queued_behind: null
                  last_agent: null
                  last_response_id: null
                  usage: null
                  waits_for: null
                  hold_id: null
                  format: openai-agents-python
                  steps_in_doubt: []
                  tenant: null
                  traceparent: null
                lease: lease_example
                lease_seconds: 30
                memo: {}
                snapshot: '{"$schemaVersion": "1.26"}'
                decisions:
                - approval_id: apr_19bc0f6d1c4a93b27f60c8d1e55
                  position: 0
                  call_id: call_1
                  approved: true
                  message: null
                  digest: 9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f9f
                  server: null
                  fingerprint: null
                  arguments: null
                  arguments_raw: null
                  answer: null
                carried: []
                steps: []
                input: null
                context: null
                max_turns: null
                history: false
                packed_snapshot: null
                suspect: false
                start_with: null
                stream: false
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/keys:
    post:
      operationId: create_key
      tags:
      - Keys
      summary: Create a key
      description: 'Names are compared without case and never reused. Role: admin.'
      security:
      - key: []
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewKey'
            example:
              name: finance-desk
              role: reviewer
              groups:
              - finance
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Key'
              example:
                name: finance-desk
                role: reviewer
                groups:
                - finance
                agents: null
                created_at: '2026-01-15T09:30:00Z'
                rotated_at: null
                revoked_at: null
                key: sayso_example
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    get:
      operationId: list_keys
      tags:
      - Keys
      summary: List keys, without their secrets
      description: 'Role: admin, auditor.'
      security:
      - key: []
      parameters:
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Key_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/keys/{name}:
    delete:
      operationId: revoke_key
      tags:
      - Keys
      summary: Revoke a key for good
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Key'
              example:
                name: finance-desk
                role: reviewer
                groups:
                - finance
                agents: null
                created_at: '2026-01-15T09:30:00Z'
                rotated_at: null
                revoked_at: null
                key: sayso_example
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
    patch:
      operationId: update_key
      tags:
      - Keys
      summary: Change a key's groups, agents or tenants
      description: 'That holds from its next request. Role: admin.'
      security:
      - key: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/KeyChange'
            example:
              groups:
              - finance
              tenants:
              - acme
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Key'
              example:
                name: finance-desk
                role: reviewer
                groups:
                - finance
                agents: null
                created_at: '2026-01-15T09:30:00Z'
                rotated_at: null
                revoked_at: null
                key: sayso_example
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/keys/{name}/rotate:
    post:
      operationId: rotate_key
      tags:
      - Keys
      summary: Replace a key's secret
      description: 'The old one stops working at once, or after `overlap_seconds`. Role: admin.'
      security:
      - key: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/KeyRotation'
            example:
              overlap_seconds: 3600
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Key'
              example:
                name: finance-desk
                role: reviewer
                groups:
                - finance
                agents: null
                created_at: '2026-01-15T09:30:00Z'
                rotated_at: null
                revoked_at: null
                key: sayso_example
                tenants: null
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/people:
    get:
      operationId: list_people
      tags:
      - People
      summary: List those who have signed in, or hold a reviewer or admin key
      description: 'Role: admin.'
      security:
      - key: []
      parameters:
      - name: cursor
        in: query
        required: false
        schema:
          type: string
        description: The `next_cursor` of the page before.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 1
          maximum: 500
        description: Items per page.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Person_'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/people/{name}/disable:
    post:
      operationId: disable_person
      tags:
      - People
      summary: Disable a person
      description: 'Their sign-ins end, their key stops, and their votes on pending calls are void. Role: admin.'
      security:
      - key: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Person'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /v1/people/{name}/enable:
    post:
      operationId: enable_person
      tags:
      - People
      summary: Let a person in again
      description: 'Their earlier votes stay void. Role: admin.'
      security:
      - key: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Person'
        '400':
          $ref: '#/components/responses/400'
        '401':
          $ref: '#/components/responses/401'
        '403':
          $ref: '#/components/responses/403'
        '404':
          $ref: '#/components/responses/404'
        '409':
          $ref: '#/components/responses/409'
        '413':
          $ref: '#/components/responses/413'
        '422':
          $ref: '#/components/responses/422'
        '429':
          $ref: '#/components/responses/429'
        '500':
          $ref: '#/components/responses/500'
        '503':
          $ref: '#/components/responses/503'
  /healthz:
    get:
      operationId: check_health
      tags:
      - Service
      summary: Whether the process is up
      description: 'Role: no key needed.'
      security: []
      parameters: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: object
                additionalProperties:
                  type: string
        '503':
          $ref: '#/components/responses/503'
  /readyz:
    get:
      operationId: check_readiness
      tags:
      - Service
      summary: Whether this replica can work
      description: 'It needs a writable database, its encryption keys and its jobs. Role: no key needed.'
      security: []
      parameters: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                type: object
                additionalProperties:
                  type: string
        '503':
          $ref: '#/components/responses/503'
webhooks:
  run.started:
    post:
      operationId: on_run_started
      summary: run.started, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.started
                  data:
                    $ref: '#/components/schemas/RunStartedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.paused:
    post:
      operationId: on_run_paused
      summary: run.paused, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.paused
                  data:
                    $ref: '#/components/schemas/RunPausedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.ready:
    post:
      operationId: on_run_ready
      summary: run.ready, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.ready
                  data:
                    $ref: '#/components/schemas/RunData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.cancel_requested:
    post:
      operationId: on_run_cancel_requested
      summary: run.cancel_requested, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.cancel_requested
                  data:
                    $ref: '#/components/schemas/RunData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.erased:
    post:
      operationId: on_run_erased
      summary: run.erased, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.erased
                  data:
                    $ref: '#/components/schemas/RunData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.completed:
    post:
      operationId: on_run_completed
      summary: run.completed, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.completed
                  data:
                    $ref: '#/components/schemas/LegEndedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.failed:
    post:
      operationId: on_run_failed
      summary: run.failed, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.failed
                  data:
                    $ref: '#/components/schemas/LegEndedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.cancelled:
    post:
      operationId: on_run_cancelled
      summary: run.cancelled, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.cancelled
                  data:
                    $ref: '#/components/schemas/LegEndedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.resumed:
    post:
      operationId: on_run_resumed
      summary: run.resumed, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.resumed
                  data:
                    $ref: '#/components/schemas/RunResumedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.stuck:
    post:
      operationId: on_run_stuck
      summary: run.stuck, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.stuck
                  data:
                    $ref: '#/components/schemas/RunStuckData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.resolved:
    post:
      operationId: on_run_resolved
      summary: run.resolved, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.resolved
                  data:
                    $ref: '#/components/schemas/RunResolvedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.late_result:
    post:
      operationId: on_run_late_result
      summary: run.late_result, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.late_result
                  data:
                    $ref: '#/components/schemas/LateResultData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  run.held:
    post:
      operationId: on_run_held
      summary: run.held, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: run.held
                  data:
                    $ref: '#/components/schemas/RunHeldData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  snapshot.read:
    post:
      operationId: on_snapshot_read
      summary: snapshot.read, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: snapshot.read
                  data:
                    $ref: '#/components/schemas/SnapshotReadData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.requested:
    post:
      operationId: on_approval_requested
      summary: approval.requested, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.requested
                  data:
                    $ref: '#/components/schemas/ApprovalRequestedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.voted:
    post:
      operationId: on_approval_voted
      summary: approval.voted, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.voted
                  data:
                    $ref: '#/components/schemas/ApprovalVotedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.edited:
    post:
      operationId: on_approval_edited
      summary: approval.edited, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.edited
                  data:
                    $ref: '#/components/schemas/ApprovalEditedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.answered:
    post:
      operationId: on_approval_answered
      summary: approval.answered, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.answered
                  data:
                    $ref: '#/components/schemas/ApprovalAnsweredData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.blocked:
    post:
      operationId: on_approval_blocked
      summary: approval.blocked, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.blocked
                  data:
                    $ref: '#/components/schemas/ApprovalBlockedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.replaced:
    post:
      operationId: on_approval_replaced
      summary: approval.replaced, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.replaced
                  data:
                    $ref: '#/components/schemas/ApprovalReplacedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.escalated:
    post:
      operationId: on_approval_escalated
      summary: approval.escalated, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.escalated
                  data:
                    $ref: '#/components/schemas/ApprovalEscalatedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.approved:
    post:
      operationId: on_approval_approved
      summary: approval.approved, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.approved
                  data:
                    $ref: '#/components/schemas/ApprovalSettledData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.rejected:
    post:
      operationId: on_approval_rejected
      summary: approval.rejected, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.rejected
                  data:
                    $ref: '#/components/schemas/ApprovalSettledData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.expired:
    post:
      operationId: on_approval_expired
      summary: approval.expired, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.expired
                  data:
                    $ref: '#/components/schemas/ApprovalSettledData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  approval.cancelled:
    post:
      operationId: on_approval_cancelled
      summary: approval.cancelled, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: approval.cancelled
                  data:
                    $ref: '#/components/schemas/ApprovalSettledData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  session.compacted:
    post:
      operationId: on_session_compacted
      summary: session.compacted, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: session.compacted
                  data:
                    $ref: '#/components/schemas/SessionCompactedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  session.compaction_failed:
    post:
      operationId: on_session_compaction_failed
      summary: session.compaction_failed, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: session.compaction_failed
                  data:
                    $ref: '#/components/schemas/SessionData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  session.popped:
    post:
      operationId: on_session_popped
      summary: session.popped, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: session.popped
                  data:
                    $ref: '#/components/schemas/SessionData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  session.cleared:
    post:
      operationId: on_session_cleared
      summary: session.cleared, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: session.cleared
                  data:
                    $ref: '#/components/schemas/SessionData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  session.repaired:
    post:
      operationId: on_session_repaired
      summary: session.repaired, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: session.repaired
                  data:
                    $ref: '#/components/schemas/SessionData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  session.erased:
    post:
      operationId: on_session_erased
      summary: session.erased, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: session.erased
                  data:
                    $ref: '#/components/schemas/SessionData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  person.signed_in:
    post:
      operationId: on_person_signed_in
      summary: person.signed_in, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: person.signed_in
                  data:
                    $ref: '#/components/schemas/PersonData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  person.disabled:
    post:
      operationId: on_person_disabled
      summary: person.disabled, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: person.disabled
                  data:
                    $ref: '#/components/schemas/PersonData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  person.enabled:
    post:
      operationId: on_person_enabled
      summary: person.enabled, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: person.enabled
                  data:
                    $ref: '#/components/schemas/PersonData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  person.refused:
    post:
      operationId: on_person_refused
      summary: person.refused, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: person.refused
                  data:
                    $ref: '#/components/schemas/RefusalData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  hold.placed:
    post:
      operationId: on_hold_placed
      summary: hold.placed, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: hold.placed
                  data:
                    $ref: '#/components/schemas/HoldData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  hold.lifted:
    post:
      operationId: on_hold_lifted
      summary: hold.lifted, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: hold.lifted
                  data:
                    $ref: '#/components/schemas/HoldLiftedData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  policy.updated:
    post:
      operationId: on_policy_updated
      summary: policy.updated, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: policy.updated
                  data:
                    $ref: '#/components/schemas/PolicyData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  key.created:
    post:
      operationId: on_key_created
      summary: key.created, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: key.created
                  data:
                    $ref: '#/components/schemas/KeyRightsData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  key.updated:
    post:
      operationId: on_key_updated
      summary: key.updated, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: key.updated
                  data:
                    $ref: '#/components/schemas/KeyRightsData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  key.rotated:
    post:
      operationId: on_key_rotated
      summary: key.rotated, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: key.rotated
                  data:
                    $ref: '#/components/schemas/KeyData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  key.revoked:
    post:
      operationId: on_key_revoked
      summary: key.revoked, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: key.revoked
                  data:
                    $ref: '#/components/schemas/KeyData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.created:
    post:
      operationId: on_webhook_created
      summary: webhook.created, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.created
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.updated:
    post:
      operationId: on_webhook_updated
      summary: webhook.updated, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.updated
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.rotated:
    post:
      operationId: on_webhook_rotated
      summary: webhook.rotated, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.rotated
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.disabled:
    post:
      operationId: on_webhook_disabled
      summary: webhook.disabled, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.disabled
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.enabled:
    post:
      operationId: on_webhook_enabled
      summary: webhook.enabled, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.enabled
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.deleted:
    post:
      operationId: on_webhook_deleted
      summary: webhook.deleted, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.deleted
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
  webhook.test:
    post:
      operationId: on_webhook_test
      summary: webhook.test, signed as Standard Webhooks describes
      parameters:
      - name: webhook-id
        in: header
        required: true
        schema:
          type: string
      - name: webhook-timestamp
        in: header
        required: true
        schema:
          type: string
      - name: webhook-signature
        in: header
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Event'
              - properties:
                  type:
                    const: webhook.test
                  data:
                    $ref: '#/components/schemas/WebhookData'
      responses:
        2XX:
          description: Received.
        '410':
          description: Disables the endpoint.
components:
  securitySchemes:
    key:
      type: http
      scheme: bearer
  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: The same request with the same key gives its first result, for 24 hours.
      schema:
        type: string
  responses:
    '400':
      description: 'Codes: invalid_request.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Bad Request
            status: 400
            code: invalid_request
            detail: The cause, and what to do.
    '401':
      description: 'Codes: unauthorized.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Unauthorized
            status: 401
            code: unauthorized
            detail: The cause, and what to do.
    '403':
      description: 'Codes: forbidden, not_answerable, not_editable.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Forbidden
            status: 403
            code: forbidden
            detail: The cause, and what to do.
    '404':
      description: 'Codes: not_found.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Not Found
            status: 404
            code: not_found
            detail: The cause, and what to do.
    '409':
      description: 'Codes: already_decided, already_resolved, asked_again, cancel_requested, compaction_blocked,
        digest_mismatch, feature_needed, held, key_reused, lease_lost, name_taken, not_approved, not_stuck, run_changed,
        webhook_disabled, run_ended, run_open, session_busy, stale_version, step_unfinished, subject_not_taken,
        upload_missing, would_settle.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Conflict
            status: 409
            code: already_decided
            detail: The cause, and what to do.
    '413':
      description: 'Codes: too_large.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Content Too Large
            status: 413
            code: too_large
            detail: The cause, and what to do.
    '422':
      description: 'Codes: destination_refused, idempotency_mismatch, invalid_arguments, invalid_policy, invalid_snapshot,
        no_pending_call, unpaired_item.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Unprocessable Content
            status: 422
            code: destination_refused
            detail: The cause, and what to do.
    '429':
      description: 'Codes: too_many_requests.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Too Many Requests
            status: 429
            code: too_many_requests
            detail: The cause, and what to do.
    '500':
      description: 'Codes: internal, undecryptable.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Internal Server Error
            status: 500
            code: internal
            detail: The cause, and what to do.
    '503':
      description: 'Codes: unavailable.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: about:blank
            title: Service Unavailable
            status: 503
            code: unavailable
            detail: The cause, and what to do.
  schemas:
    Answer:
      title: Answer
      description: The tool does not run. The model reads `output` as its result.
      type: object
      properties:
        output: {}
        digest:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        comment:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required:
      - output
      additionalProperties: false
    Approval:
      title: Approval
      description: One call that needs a decision. `arguments` is null when `arguments_raw` is free text, or when
        `arguments_error` says that it was erased or why it cannot be trusted as JSON. `annotations` are an MCP
        server's unverified claims.
      type: object
      properties:
        id:
          type: string
        run_id:
          type: string
        leg:
          type: integer
        position:
          type: integer
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        call_id:
          type: string
        agent:
          type: string
        tool:
          type: string
        namespace:
          anyOf:
          - type: string
          - type: 'null'
        server:
          anyOf:
          - type: string
          - type: 'null'
        arguments: {}
        arguments_raw:
          type: string
        arguments_error:
          anyOf:
          - type: string
          - type: 'null'
        annotations:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        digest:
          type: string
        status:
          enum:
          - approved
          - cancelled
          - expired
          - pending
          - rejected
        execution:
          enum:
          - failed
          - finished
          - not_started
          - started
          - unknown
        votes:
          type: array
          items:
            $ref: '#/components/schemas/Vote'
        decided_by:
          type: array
          items:
            type: string
        quorum:
          type: integer
        groups:
          type: array
          items:
            type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        rule_error:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        requested_by:
          anyOf:
          - type: string
          - type: 'null'
        created_at:
          type: string
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
        settled_at:
          anyOf:
          - type: string
          - type: 'null'
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
        tool_change:
          anyOf:
          - type: string
          - type: 'null'
        rule_message:
          anyOf:
          - type: string
          - type: 'null'
        run_agent:
          type: string
          description: 'Default: "".'
        editable:
          type: array
          items:
            type: string
        original_arguments: {}
        original_arguments_raw:
          anyOf:
          - type: string
          - type: 'null'
        edits:
          type: array
          items:
            $ref: '#/components/schemas/Edited'
        answer: {}
        escalates_at:
          anyOf:
          - type: string
          - type: 'null'
        escalated_to:
          type: array
          items:
            type: string
        confirm:
          type: boolean
          description: 'Default: false.'
        via:
          anyOf:
          - type: array
            items:
              enum:
              - key
              - slack
              - sso
          - type: 'null'
        fingerprint:
          anyOf:
          - type: string
          - type: 'null'
        missing:
          type: array
          items:
            $ref: '#/components/schemas/Missing'
        can:
          $ref: '#/components/schemas/Can'
        blocked_by:
          anyOf:
          - type: string
          - type: 'null'
        earlier_error:
          anyOf:
          - type: string
          - type: 'null'
        answer_salt:
          anyOf:
          - type: string
          - type: 'null'
        facts:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        facts_error:
          anyOf:
          - type: string
          - type: 'null'
        asked_again:
          anyOf:
          - $ref: '#/components/schemas/AskedAgain'
          - type: 'null'
        over_budget:
          anyOf:
          - $ref: '#/components/schemas/OverBudget'
          - type: 'null'
        valid_until:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        not_started_because:
          anyOf:
          - enum:
            - cancelled
            - ended
            - hold
            - other_calls
            - stuck
            - subject
            - worker
          - type: 'null'
      required:
      - id
      - run_id
      - leg
      - position
      - kind
      - call_id
      - agent
      - tool
      - namespace
      - server
      - arguments
      - arguments_raw
      - arguments_error
      - annotations
      - digest
      - status
      - execution
      - votes
      - decided_by
      - quorum
      - groups
      - rule
      - rule_error
      - policy_version
      - requested_by
      - created_at
      - expires_at
      - settled_at
    ApprovalAnsweredData:
      title: ApprovalAnsweredData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        answer_hash:
          type: string
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - answer_hash
    ApprovalBlockedData:
      title: ApprovalBlockedData
      description: The call was approved, but one of its tool's input guardrails kept it from running.
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        guardrail:
          type: string
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - guardrail
    ApprovalContext:
      title: ApprovalContext
      description: '`defaults` are parameters that the call leaves out. A nested one is named as in `a/0/b`. `omitted`
        counts entries before `conversation`.'
      type: object
      properties:
        description:
          anyOf:
          - type: string
          - type: 'null'
        parameters:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        defaults:
          type: object
          additionalProperties: true
        conversation:
          type: array
          items:
            $ref: '#/components/schemas/Utterance'
        omitted:
          type: integer
        siblings:
          type: array
          items:
            $ref: '#/components/schemas/Approval'
        metadata:
          type: object
          additionalProperties: true
        same_subject:
          type: array
          items:
            $ref: '#/components/schemas/Approval'
      required:
      - description
      - parameters
      - defaults
      - conversation
      - omitted
      - siblings
      - metadata
    ApprovalEditedData:
      title: ApprovalEditedData
      description: '`digest` is the edited call''s.'
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        previous_digest:
          type: string
        fields:
          type: array
          items:
            type: string
        quorum:
          type: integer
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - previous_digest
      - fields
      - quorum
    ApprovalEscalatedData:
      title: ApprovalEscalatedData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        groups:
          type: array
          items:
            type: string
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - groups
    ApprovalReplacedData:
      title: ApprovalReplacedData
      description: The approval no longer held when its call was to start. Without `replaced_by`, the call could
        not be asked again, and was refused.
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        reason:
          anyOf:
          - enum:
            - facts
            - invalid_edit
            - standing
            - too_old
          - enum:
            - tool_changed
        replaced_by:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - reason
      - replaced_by
    ApprovalRequestedData:
      title: ApprovalRequestedData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        quorum:
          type: integer
        expires_at:
          anyOf:
          - type: string
          - type: 'null'
        needs_person:
          type: boolean
          description: 'Default: true.'
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - quorum
      - expires_at
    ApprovalSettledData:
      title: ApprovalSettledData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        decided_by:
          type: array
          items:
            type: string
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - decided_by
    ApprovalVotedData:
      title: ApprovalVotedData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          type: string
        kind:
          enum:
          - apply_patch
          - custom
          - function
          - hosted_mcp
          - local_mcp
          - other
          - shell
        tool:
          type: string
        digest:
          type: string
        rule:
          anyOf:
          - type: string
          - type: 'null'
        policy_version:
          anyOf:
          - type: integer
          - type: 'null'
        approve:
          type: boolean
        always:
          type: boolean
        standing:
          type: boolean
        via:
          enum:
          - key
          - slack
          - sso
        person:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - run_id
      - agent
      - session_id
      - approval_id
      - kind
      - tool
      - digest
      - rule
      - policy_version
      - approve
      - always
      - standing
      - via
    Approve:
      title: Approve
      description: 'With `digest`, the vote counts only for that exact call. The model never reads `comment`. `always`
        casts the same vote on the run''s other calls to this tool, pending or later. With `may_settle: false`,
        an approval is refused if it would be the last one that the call needs.'
      type: object
      properties:
        comment:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
        digest:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        always:
          type: boolean
          description: 'Default: false.'
        may_settle:
          type: boolean
          description: 'Default: true.'
        on_behalf_of:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
      required: []
      additionalProperties: false
    AskedAgain:
      title: AskedAgain
      description: Why the approval that this one `replaces` no longer held when its call was to start.
      type: object
      properties:
        replaces:
          type: string
        reason:
          enum:
          - facts
          - invalid_edit
          - standing
          - too_old
        detail:
          type: string
        times:
          type: integer
        facts_before:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
      required:
      - replaces
      - reason
      - detail
      - times
    Blocker:
      title: Blocker
      description: One reason why a history may not be compacted now.
      type: object
      properties:
        reason:
          enum:
          - open_call
          - open_reasoning
          - open_run
        run_id:
          anyOf:
          - type: string
          - type: 'null'
        call_id:
          anyOf:
          - type: string
          - type: 'null'
        tool:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - reason
    Budget:
      title: Budget
      description: The most that rules may settle in any `window_seconds`. It is known by its name. `sum` and `per`
        are CEL. Without `sum` it counts calls. Each value of `per` has a total, and so has each tenant unless the
        budget is `shared`.
      type: object
      properties:
        name:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        max:
          type: integer
          minimum: 0
          maximum: 9007199254740992
        window_seconds:
          type: number
          exclusiveMinimum: 0
          maximum: 316224000
        sum:
          anyOf:
          - type: string
            maxLength: 2000
            minLength: 1
          - type: 'null'
        per:
          anyOf:
          - type: string
            maxLength: 2000
            minLength: 1
          - type: 'null'
        shared:
          type: boolean
          description: 'Default: false.'
      required:
      - name
      - max
      - window_seconds
      additionalProperties: false
    BudgetUse:
      title: BudgetUse
      description: '`used` is the highest of its `totals`. A reader gets neither if they count unseen calls.'
      type: object
      properties:
        budget:
          $ref: '#/components/schemas/Budget'
        rules:
          type: array
          items:
            type: string
        used:
          anyOf:
          - type: integer
          - type: 'null'
        totals:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - budget
      - rules
      - used
      - totals
    BudgetsInUse:
      title: BudgetsInUse
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/BudgetUse'
      required:
      - items
    Can:
      title: Can
      description: What the reader may do with a call. `reason` says why they may not approve it.
      type: object
      properties:
        approve:
          type: boolean
          description: 'Default: false.'
        edit:
          type: boolean
          description: 'Default: false.'
        answer:
          type: boolean
          description: 'Default: false.'
        reason:
          anyOf:
          - type: string
          - type: 'null'
      required: []
    Cancel:
      title: Cancel
      type: object
      properties:
        reason:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required: []
      additionalProperties: false
    Checkpoint:
      title: Checkpoint
      description: The end of the audit trail at one moment. Keep it where the database's admins cannot write.
      type: object
      properties:
        events:
          type: integer
        hash:
          type: string
      required:
      - events
      - hash
    Claim:
      title: Claim
      description: A leased run. A first leg has `input` in place of `snapshot`. `carried` are hosted-MCP approvals
        of earlier pauses whose request had not gone out by this one. `history` says that the session's items are
        kept in the service. A `suspect` run's last worker went silent, and the run may be why. Hold one of those
        at a time.
      type: object
      properties:
        run:
          $ref: '#/components/schemas/Run'
        lease:
          type: string
        lease_seconds:
          type: number
        memo:
          type: object
          additionalProperties: true
        snapshot:
          anyOf:
          - type: string
          - type: 'null'
        decisions:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
        carried:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        input:
          anyOf:
          - type: string
          - type: array
            items:
              type: object
              additionalProperties: true
          - type: 'null'
        context: {}
        max_turns:
          anyOf:
          - type: integer
          - type: 'null'
        history:
          type: boolean
          description: 'Default: false.'
        packed_snapshot:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        suspect:
          type: boolean
          description: 'Default: false.'
        start_with:
          anyOf:
          - type: string
          - type: 'null'
        stream:
          type: boolean
          description: 'Default: false.'
      required:
      - run
      - lease
      - lease_seconds
    ClaimRequest:
      title: ClaimRequest
      description: '`schema_versions` is the SDK''s `SUPPORTED_SCHEMA_VERSIONS`. `wait` is a long poll, in seconds.'
      type: object
      properties:
        agents:
          type: array
          items:
            $ref: '#/components/schemas/Offer'
          maxItems: 200
          minItems: 1
        schema_versions:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 500
          - type: 'null'
        journal:
          type: boolean
          description: 'Default: false.'
        run_id:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        wait:
          type: number
          minimum: 0
          maximum: 60
          description: 'Default: 0.'
        features:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 50
        skip_suspects:
          type: boolean
          description: 'Default: false.'
        formats:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
          minItems: 1
      required:
      - agents
      additionalProperties: false
    Complete:
      title: Complete
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        notes:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        progress:
          anyOf:
          - $ref: '#/components/schemas/Progress'
          - type: 'null'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepReport'
          maxItems: 256
        output: {}
      required:
      - lease
      additionalProperties: false
    CurrentTool:
      title: CurrentTool
      type: object
      properties:
        annotations:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        fingerprint:
          anyOf:
          - type: string
            maxLength: 100000
          - type: 'null'
        has_output_guardrails:
          type: boolean
          description: 'Default: false.'
        facts:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        facts_error:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
        description:
          anyOf:
          - type: string
          - type: 'null'
        parameters:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
      required: []
      additionalProperties: false
    Customer:
      title: Customer
      description: Give `requested_by` or `metadata` (KEY=VALUE). `tenant` narrows either, or stands alone. A `dry_run`
        only counts.
      type: object
      properties:
        requested_by:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        metadata:
          anyOf:
          - type: string
            maxLength: 2000
            pattern: ^\s*[^=\s][^=]*=
          - type: 'null'
        tenant:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        dry_run:
          type: boolean
          description: 'Default: false.'
      required: []
      additionalProperties: false
    Decision:
      title: Decision
      description: What a worker applies to the pending call at `position` of the snapshot.
      type: object
      properties:
        approval_id:
          type: string
        position:
          type: integer
        call_id:
          type: string
        approved:
          type: boolean
        message:
          anyOf:
          - type: string
          - type: 'null'
        digest:
          type: string
        server:
          anyOf:
          - type: string
          - type: 'null'
        fingerprint:
          anyOf:
          - type: string
          - type: 'null'
        arguments:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        arguments_raw:
          anyOf:
          - type: string
          - type: 'null'
        answer:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - approval_id
      - position
      - call_id
      - approved
      - message
      - digest
    DecisionData:
      title: DecisionData
      type: object
      properties:
        approval_id:
          type: string
        tool:
          type: string
        digest:
          type: string
        status:
          enum:
          - approved
          - cancelled
          - expired
          - pending
          - rejected
        decided_by:
          type: array
          items:
            type: string
      required:
      - approval_id
      - tool
      - digest
      - status
      - decided_by
    Delivery:
      title: Delivery
      description: One event on its way to one endpoint. `event_id` is the `webhook-id` header of every attempt.
      type: object
      properties:
        event_id:
          type: string
        type:
          type: string
        status:
          enum:
          - delivered
          - failed
          - pending
        attempts:
          type: array
          items:
            $ref: '#/components/schemas/DeliveryAttempt'
        due_at:
          anyOf:
          - type: string
          - type: 'null'
        created_at:
          type: string
      required:
      - event_id
      - type
      - status
      - attempts
      - due_at
      - created_at
    DeliveryAttempt:
      title: DeliveryAttempt
      type: object
      properties:
        at:
          type: string
        seconds:
          type: number
        status:
          anyOf:
          - type: integer
          - type: 'null'
        error:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - at
      - seconds
    Delta:
      title: Delta
      description: 'The data of a `delta` event: more text of one model response, which `part` names. With `discard`,
        that response was cut off. Drop all the text that you have of its `part`.'
      type: object
      properties:
        part:
          type: string
        text:
          type: string
          description: 'Default: "".'
        discard:
          type: boolean
          description: 'Default: false.'
      required:
      - part
    Edit:
      title: Edit
      description: '`arguments` has only the fields to change. The edit voids earlier approvals and casts yours.'
      type: object
      properties:
        arguments:
          type: object
          additionalProperties: true
        digest:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        comment:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required:
      - arguments
      - digest
      additionalProperties: false
    Edited:
      title: Edited
      description: Who changed which arguments. One that was left out before is missing from `before`.
      type: object
      properties:
        editor:
          type: string
        created_at:
          type: string
        before:
          type: object
          additionalProperties: true
        after:
          type: object
          additionalProperties: true
      required:
      - editor
      - created_at
      - before
      - after
    Enabling:
      title: Enabling
      type: object
      properties:
        resend_failed:
          type: boolean
          description: 'Default: false.'
      required: []
      additionalProperties: false
    Enqueue:
      title: Enqueue
      description: A run for any worker to take. With `stream`, its followers get the model's text as it comes.
        `start_with` names an agent that the registered one can hand off to. `on_busy` says what to do if the session
        has an open run.
      type: object
      properties:
        agent:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        agent_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        sdk_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        session_id:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s|\.\.?$)[^/\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        requested_by:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        tenant:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        metadata:
          type: object
          additionalProperties: true
        expires_in_seconds:
          anyOf:
          - type: number
            exclusiveMinimum: 0
            maximum: 316224000
          - type: 'null'
        stream:
          type: boolean
          description: 'Default: false.'
        input:
          anyOf:
          - type: string
          - type: array
            items:
              type: object
              additionalProperties: true
        context: {}
        max_turns:
          anyOf:
          - type: integer
            minimum: 1
            maximum: 1000000
          - type: 'null'
        on_busy:
          enum:
          - queue
          - refuse
          - supersede
          description: 'Default: "refuse".'
        start_with:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
      required:
      - agent
      - input
      additionalProperties: false
    Erasure:
      title: Erasure
      description: What was erased, or would be. While `is_finished` is false, send the request again.
      type: object
      properties:
        runs:
          type: integer
          description: 'Default: 0.'
        others_runs:
          type: integer
          description: 'Default: 0.'
        sessions:
          type: integer
          description: 'Default: 0.'
        events_not_cleared:
          type: integer
          description: 'Default: 0.'
        open_run_ids:
          type: array
          items:
            type: string
        is_finished:
          type: boolean
          description: 'Default: true.'
      required: []
    Escalate:
      title: Escalate
      description: After this long, these groups may approve too, and are notified.
      type: object
      properties:
        after_seconds:
          type: number
          exclusiveMinimum: 0
          maximum: 316224000
        groups:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
          minItems: 1
      required:
      - after_seconds
      - groups
      additionalProperties: false
    Event:
      title: Event
      description: An append-only fact. `sequence` counts a run's events from 1, with no gaps.
      type: object
      properties:
        id:
          type: string
        type:
          type: string
        timestamp:
          type: string
        actor:
          type: string
        sequence:
          anyOf:
          - type: integer
          - type: 'null'
        data:
          type: object
          additionalProperties: true
        hash:
          anyOf:
          - type: string
          - type: 'null'
        salts:
          type: object
          additionalProperties:
            type: string
        erased:
          type: object
          additionalProperties:
            type: string
      required:
      - id
      - type
      - timestamp
      - actor
      - sequence
      - data
    ExecutionData:
      title: ExecutionData
      type: object
      properties:
        approval_id:
          type: string
        tool:
          type: string
        execution:
          enum:
          - failed
          - finished
          - not_started
          - started
          - unknown
      required:
      - approval_id
      - tool
      - execution
    Export:
      title: Export
      description: All that is recorded of a run. `decisions` go with `approvals`, in order.
      type: object
      properties:
        run:
          $ref: '#/components/schemas/Run'
        legs:
          type: array
          items:
            $ref: '#/components/schemas/LegRecord'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        approvals:
          type: array
          items:
            $ref: '#/components/schemas/Approval'
        decisions:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
      required:
      - run
      - legs
      - steps
      - approvals
      - decisions
    Fail:
      title: Fail
      description: '`retryable` makes the run ready again; `stuck` hands it to a person; with neither it has failed.
        From a worker without a journal, `retryable` leaves the approved calls in doubt, unless it comes with `nothing_started`.
        `stuck` says that the worker could not begin, unless `nothing_started` is false.'
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        notes:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        progress:
          anyOf:
          - $ref: '#/components/schemas/Progress'
          - type: 'null'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepReport'
          maxItems: 256
        nothing_started:
          anyOf:
          - type: boolean
          - type: 'null'
        error:
          type: string
          maxLength: 100000
        retryable:
          type: boolean
          description: 'Default: false.'
        stuck:
          anyOf:
          - enum:
            - incompatible
            - tool_changed
          - type: 'null'
        approval_ids:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 256
        retry_after_seconds:
          type: number
          minimum: 0
          maximum: 86400
          description: 'Default: 0.'
        current_tools:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/CurrentTool'
          maxProperties: 256
      required:
      - lease
      - error
      additionalProperties: false
    Gate:
      title: Gate
      description: '`allowed` says whether the history can be replaced at once. With `is_waiting`, a summary is
        applied when the open run ends. After a `last_error`, workers try again from `retry_at`. `total_tokens`
        is what summaries have cost.'
      type: object
      properties:
        allowed:
          type: boolean
        blockers:
          type: array
          items:
            $ref: '#/components/schemas/Blocker'
        is_waiting:
          type: boolean
          description: 'Default: false.'
        compacted_at:
          anyOf:
          - type: string
          - type: 'null'
        last_error:
          anyOf:
          - type: string
          - type: 'null'
        retry_at:
          anyOf:
          - type: string
          - type: 'null'
        total_tokens:
          type: integer
          description: 'Default: 0.'
      required:
      - allowed
      - blockers
    Heartbeat:
      title: Heartbeat
      type: object
      properties:
        lease_seconds:
          type: number
        cancel_requested:
          type: boolean
      required:
      - lease_seconds
      - cancel_requested
    Held:
      title: Held
      description: Items that wait in a run's snapshot for its output guardrails. They are not in the history yet.
      type: object
      properties:
        run_id:
          type: string
        items:
          type: integer
      required:
      - run_id
      - items
    HeldCall:
      title: HeldCall
      description: Without a `tool`, it stands for a run whose calls are not known.
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        tool:
          anyOf:
          - type: string
          - type: 'null'
        approval_id:
          anyOf:
          - type: string
          - type: 'null'
        step_id:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - run_id
      - agent
    Hold:
      title: Hold
      description: 'Of a hold that is wider than the reader''s own scope, they get only the id and the times. A
        list leaves out these two: `in_flight`, the matching calls that had started already, and `calls`, those
        of the first 500 runs that wait for it.'
      type: object
      properties:
        id:
          type: string
        reason:
          anyOf:
          - type: string
          - type: 'null'
        tool:
          anyOf:
          - type: string
          - type: 'null'
        agent:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        placed_by:
          anyOf:
          - type: string
          - type: 'null'
        placed_at:
          type: string
        is_automatic:
          type: boolean
          description: 'Default: false.'
        may_lift_itself:
          type: boolean
          description: 'Default: false.'
        lifted_by:
          anyOf:
          - type: string
          - type: 'null'
        lifted_at:
          anyOf:
          - type: string
          - type: 'null'
        comment:
          anyOf:
          - type: string
          - type: 'null'
        nothing_lost:
          anyOf:
          - type: boolean
          - type: 'null'
        in_flight:
          type: array
          items:
            $ref: '#/components/schemas/HeldCall'
        calls:
          type: array
          items:
            $ref: '#/components/schemas/HeldCall'
        warnings:
          type: array
          items:
            type: string
      required:
      - id
      - reason
      - tool
      - agent
      - placed_by
      - placed_at
    HoldData:
      title: HoldData
      type: object
      properties:
        hold_id:
          type: string
        tool:
          anyOf:
          - type: string
          - type: 'null'
        agent:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - hold_id
      - tool
      - agent
    HoldLiftedData:
      title: HoldLiftedData
      type: object
      properties:
        hold_id:
          type: string
        tool:
          anyOf:
          - type: string
          - type: 'null'
        agent:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        nothing_lost:
          anyOf:
          - type: boolean
          - type: 'null'
      required:
      - hold_id
      - tool
      - agent
      - nothing_lost
    Items:
      title: Items
      description: Items exactly as they were written, oldest first, and the session's version when they were read.
        A session that is erased and begun again has another `history_id`, and counts versions anew. `is_partly_undone`
        says that pops have stopped inside a call, so a new turn puts items back.
      type: object
      properties:
        items:
          type: array
          items:
            type: object
            additionalProperties: true
        version:
          type: integer
        history_id:
          anyOf:
          - type: string
          - type: 'null'
        is_partly_undone:
          type: boolean
          description: 'Default: false.'
      required:
      - items
      - version
    Key:
      title: Key
      description: '`key` is the secret. It is given once, on creation or rotation.'
      type: object
      properties:
        name:
          type: string
        role:
          enum:
          - admin
          - app
          - auditor
          - reviewer
          - worker
        groups:
          type: array
          items:
            type: string
        agents:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
        created_at:
          type: string
        rotated_at:
          anyOf:
          - type: string
          - type: 'null'
        revoked_at:
          anyOf:
          - type: string
          - type: 'null'
        key:
          anyOf:
          - type: string
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
      required:
      - name
      - role
      - groups
      - agents
      - created_at
      - rotated_at
      - revoked_at
    KeyChange:
      title: KeyChange
      description: What is left out stays as it is. `null` takes a limit away.
      type: object
      properties:
        groups:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
        agents:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
      required: []
      additionalProperties: false
    KeyData:
      title: KeyData
      type: object
      properties:
        name:
          type: string
      required:
      - name
    KeyRightsData:
      title: KeyRightsData
      type: object
      properties:
        name:
          type: string
        role:
          enum:
          - admin
          - app
          - auditor
          - reviewer
          - worker
        groups:
          type: array
          items:
            type: string
        agents:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
      required:
      - name
      - role
      - groups
      - agents
    KeyRotation:
      title: KeyRotation
      description: The old secret keeps working for `overlap_seconds`.
      type: object
      properties:
        overlap_seconds:
          type: number
          minimum: 0
          maximum: 2592000
          description: 'Default: 0.'
      required: []
      additionalProperties: false
    LateResultData:
      title: LateResultData
      description: A call reported after the run had gone on without its result. `contradicts` is true if an admin
        had said the opposite of it.
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        step_id:
          type: string
        approval_id:
          anyOf:
          - type: string
          - type: 'null'
        tool:
          type: string
        execution:
          enum:
          - failed
          - finished
          - not_started
          - started
          - unknown
        contradicts:
          type: boolean
      required:
      - run_id
      - agent
      - session_id
      - step_id
      - approval_id
      - tool
      - execution
      - contradicts
    Leased:
      title: Leased
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
      required:
      - lease
      additionalProperties: false
    LegEndedData:
      title: LegEndedData
      description: '`executions` says what became of the approved calls since the run last resumed.'
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        executions:
          type: array
          items:
            $ref: '#/components/schemas/ExecutionData'
      required:
      - run_id
      - agent
      - session_id
    LegRecord:
      title: LegRecord
      type: object
      properties:
        leg:
          type: integer
        start:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        snapshot:
          anyOf:
          - type: string
          - type: 'null'
        notes:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
      required:
      - leg
      - start
      - snapshot
      - notes
    Lift:
      title: Lift
      description: Sayso's own hold needs `nothing_lost`. If that is false, its open runs stop for an admin.
      type: object
      properties:
        comment:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
        nothing_lost:
          anyOf:
          - type: boolean
          - type: 'null'
      required: []
      additionalProperties: false
    Missing:
      title: Missing
      description: Approvals that a call still needs from members of these groups. No group is any reviewer.
      type: object
      properties:
        votes:
          type: integer
        groups:
          type: array
          items:
            type: string
      required:
      - votes
      - groups
    NewCall:
      title: NewCall
      description: A call that needs a decision. With a JSON `schema` of its arguments, it can be edited.
      type: object
      properties:
        tool:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        arguments:
          type: object
          additionalProperties: true
        schema:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        description:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
        facts:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        facts_error:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required:
      - tool
      - arguments
      additionalProperties: false
    NewHold:
      title: NewHold
      description: With no `tool`, `agent` or `tenant`, it stops every call. `tool` is the bare name, as in rules.
        `agent` is the run's, or the one that makes the call.
      type: object
      properties:
        reason:
          type: string
          maxLength: 2000
          pattern: \S
        tool:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        agent:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        tenant:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
      required:
      - reason
      additionalProperties: false
    NewItems:
      title: NewItems
      description: Responses API input items. Those of a `new_turn` are refused while an earlier call is still open.
      type: object
      properties:
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        new_turn:
          type: boolean
          description: 'Default: false.'
        version:
          anyOf:
          - type: integer
            minimum: 0
          - type: 'null'
      required:
      - items
      additionalProperties: false
    NewKey:
      title: NewKey
      description: '`name` is the holder''s identity in the audit trail. `agents` and `tenants` limit the key to
        those.'
      type: object
      properties:
        name:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        role:
          enum:
          - admin
          - app
          - auditor
          - reviewer
          - worker
        groups:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
        agents:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
      required:
      - name
      - role
      additionalProperties: false
    NewText:
      title: NewText
      description: More text of the model step `key`. `offset` counts the characters that were sent before.
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        key:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        offset:
          type: integer
          minimum: 0
          maximum: 1073741824
          description: 'Default: 0.'
        text:
          type: string
          maxLength: 1000000
          description: 'Default: "".'
        discard:
          type: boolean
          description: 'Default: false.'
      required:
      - lease
      - key
      additionalProperties: false
    NewWebhook:
      title: NewWebhook
      description: '`events` holds types or patterns such as `run.*`; by default all. `agents` and `tenants` limit
        it to the events about those.'
      type: object
      properties:
        url:
          type: string
          maxLength: 2000
        events:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
        agents:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
      required:
      - url
      additionalProperties: false
    Offer:
      title: Offer
      description: An agent that the worker can run. A run with a version goes only to that version.
      type: object
      properties:
        name:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
      required:
      - name
      additionalProperties: false
    Outline:
      title: Outline
      description: 'What sets a recorded run apart: the agents, tools, errors and decisions in it.'
      type: object
      properties:
        run_id:
          type: string
        features:
          type: array
          items:
            type: string
      required:
      - run_id
      - features
    OverBudget:
      title: OverBudget
      description: A rule would have settled the call, but for this budget. Not every reader gets `used`.
      type: object
      properties:
        budget:
          type: string
        used:
          anyOf:
          - type: integer
          - type: 'null'
        max:
          type: integer
        shared:
          type: boolean
          description: 'Default: false.'
      required:
      - budget
      - used
      - max
    Page_Approval_:
      title: Page[Approval]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Approval'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Delivery_:
      title: Page[Delivery]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Event_:
      title: Page[Event]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Event'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Hold_:
      title: Page[Hold]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Hold'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Key_:
      title: Page[Key]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Key'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Outline_:
      title: Page[Outline]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Outline'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Person_:
      title: Page[Person]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Person'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Run_:
      title: Page[Run]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Run'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Session_:
      title: Page[Session]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Session'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Step_:
      title: Page[Step]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Page_Webhook_:
      title: Page[Webhook]
      description: Part of a list. Pass `next_cursor` as `cursor` for the next part.
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Webhook'
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - items
    Pause:
      title: Pause
      description: The run paused again. One that began with `calls` needs them here too.
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        notes:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        progress:
          anyOf:
          - $ref: '#/components/schemas/Progress'
          - type: 'null'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepReport'
          maxItems: 256
        snapshot:
          anyOf:
          - type: string
          - type: object
            additionalProperties: true
          - type: 'null'
        calls:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/NewCall'
            maxItems: 256
            minItems: 1
          - type: 'null'
        tools:
          type: array
          items:
            anyOf:
            - $ref: '#/components/schemas/ToolFacts'
            - type: 'null'
          maxItems: 256
        sdk_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        expires_in_seconds:
          anyOf:
          - type: number
            exclusiveMinimum: 0
            maximum: 316224000
          - type: 'null'
        memo:
          type: object
          additionalProperties: true
      required:
      - lease
      additionalProperties: false
    Person:
      title: Person
      description: Someone who decides calls. `name` is their latest address, or their key's name, and `id` stays
        the same when that changes. `role`, `groups`, `agents` and `tenants` are from their last single sign-on.
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        role:
          anyOf:
          - enum:
            - admin
            - app
            - auditor
            - reviewer
            - worker
          - type: 'null'
        groups:
          type: array
          items:
            type: string
        agents:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
        last_sign_in_at:
          anyOf:
          - type: string
          - type: 'null'
        has_key:
          type: boolean
        disabled:
          type: boolean
        tenants:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
      required:
      - id
      - name
      - role
      - groups
      - agents
      - last_sign_in_at
      - has_key
      - disabled
    PersonData:
      title: PersonData
      type: object
      properties:
        name:
          type: string
        person:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - name
    Policy:
      title: Policy
      description: Version 0 is the empty policy that a new service starts with. `warnings` name stored rules that
        would be refused as new ones, and say whether they still apply.
      type: object
      properties:
        version:
          type: integer
        rules:
          type: array
          items:
            $ref: '#/components/schemas/Rule'
        author:
          anyOf:
          - type: string
          - type: 'null'
        created_at:
          anyOf:
          - type: string
          - type: 'null'
        warnings:
          type: array
          items:
            type: string
      required:
      - version
      - rules
    PolicyData:
      title: PolicyData
      type: object
      properties:
        version:
          type: integer
      required:
      - version
    Problem:
      title: Problem
      description: An error. Some codes add members of their own, such as `blockers`.
      type: object
      properties:
        type:
          type: string
        title:
          type: string
        status:
          type: integer
        code:
          type: string
        detail:
          type: string
      required:
      - type
      - title
      - status
      - code
      - detail
    Progress:
      title: Progress
      description: Where the agent stands at a pause or at its end. `usage` is the whole run's so far.
      type: object
      properties:
        last_agent:
          anyOf:
          - type: string
            maxLength: 1000
          - type: 'null'
        last_response_id:
          anyOf:
          - type: string
            maxLength: 1000
          - type: 'null'
        usage:
          anyOf:
          - $ref: '#/components/schemas/Usage'
          - type: 'null'
      required: []
      additionalProperties: false
    Recorded:
      title: Recorded
      description: '`finished` holds steps that were reported as starting but have a result already: use it instead.'
      type: object
      properties:
        finished:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        cancel_requested:
          type: boolean
      required:
      - finished
      - cancel_requested
    RefusalData:
      title: RefusalData
      description: Why someone whom the identity provider knows was not let in.
      type: object
      properties:
        cause:
          type: string
      required:
      - cause
    Reject:
      title: Reject
      description: '`message` is the reason that the model reads.'
      type: object
      properties:
        comment:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
        digest:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        always:
          type: boolean
          description: 'Default: false.'
        may_settle:
          type: boolean
          description: 'Default: true.'
        on_behalf_of:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        message:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required: []
      additionalProperties: false
    Release:
      title: Release
      description: The worker gives the run back. One without a journal leaves its approved calls in doubt, unless
        it sends `nothing_started`.
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        notes:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        progress:
          anyOf:
          - $ref: '#/components/schemas/Progress'
          - type: 'null'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepReport'
          maxItems: 256
        nothing_started:
          anyOf:
          - type: boolean
          - type: 'null'
      required:
      - lease
      additionalProperties: false
    Replacement:
      title: Replacement
      description: A compacted history, and the `version` and `history_id` of the one that it was made from. With
        `through`, it stands for only that many leading items, and newer ones stay after it. `total_tokens` is what
        it cost.
      type: object
      properties:
        version:
          type: integer
          minimum: 0
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        through:
          anyOf:
          - type: integer
            minimum: 1
          - type: 'null'
        total_tokens:
          type: integer
          minimum: 0
          maximum: 1099511627776
          description: 'Default: 0.'
        history_id:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - version
      - items
      additionalProperties: false
    Resolve:
      title: Resolve
      description: '`retry` tries again; `done` gives the output of a call that took effect; `skip` says it did
        not run. `review` asks the reviewers again about calls whose tool has changed. `as_of` is the `updated_at`
        of the run that you checked. If the run has moved since, the answer is refused. `replace` corrects an earlier
        answer about the same call, while the run is still stuck.'
      type: object
      properties:
        action:
          enum:
          - done
          - retry
          - review
          - skip
        step_id:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        output: {}
        as_of:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
        replace:
          type: boolean
          description: 'Default: false.'
      required:
      - action
      additionalProperties: false
    Rotation:
      title: Rotation
      description: Deliveries are signed with the old secret as well for `overlap_seconds`.
      type: object
      properties:
        overlap_seconds:
          type: number
          minimum: 0
          maximum: 2592000
          description: 'Default: 86400.'
      required: []
      additionalProperties: false
    Rule:
      title: Rule
      description: '`when` is CEL. `message` goes with `reject`, and the other optional fields with `review`. `confirm`
        asks the run''s `requested_by`, and takes `expires_in_seconds`. `budgets` go with `approve` and `confirm`,
        and `valid_for_seconds` with all but `reject`.'
      type: object
      properties:
        name:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        when:
          type: string
          maxLength: 2000
          minLength: 1
        action:
          enum:
          - approve
          - confirm
          - reject
          - review
        quorum:
          type: integer
          minimum: 1
          maximum: 100
          description: 'Default: 1.'
        groups:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
        expires_in_seconds:
          anyOf:
          - type: number
            exclusiveMinimum: 0
            maximum: 316224000
          - type: 'null'
        message:
          anyOf:
          - type: string
            maxLength: 2000
            pattern: ^[^\x00\ud800-\udfff]*$
          - type: 'null'
        editable:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
        answerable:
          type: boolean
          description: 'Default: false.'
        escalate:
          anyOf:
          - $ref: '#/components/schemas/Escalate'
          - type: 'null'
        via:
          anyOf:
          - type: array
            items:
              enum:
              - key
              - slack
              - sso
            minItems: 1
          - type: 'null'
        slack:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        budgets:
          type: array
          items:
            $ref: '#/components/schemas/Budget'
          maxItems: 10
        valid_for_seconds:
          anyOf:
          - type: number
            exclusiveMinimum: 0
            maximum: 316224000
          - type: 'null'
      required:
      - name
      - when
      - action
      additionalProperties: false
    Rules:
      title: Rules
      description: 'In order: the first that matches applies. With no match, one reviewer decides. With `based_on`,
        they are refused if another version is in force by now.'
      type: object
      properties:
        rules:
          type: array
          items:
            $ref: '#/components/schemas/Rule'
          maxItems: 500
        based_on:
          anyOf:
          - type: integer
            minimum: 0
            maximum: 2147483647
          - type: 'null'
      required:
      - rules
      additionalProperties: false
    Run:
      title: Run
      description: One agent run, across all its pauses. `approvals` are those of the latest pause. `waiting` says
        why no worker has taken a ready run.
      type: object
      properties:
        id:
          type: string
        agent:
          type: string
        agent_version:
          anyOf:
          - type: string
          - type: 'null'
        sdk_version:
          anyOf:
          - type: string
          - type: 'null'
        schema_version:
          anyOf:
          - type: string
          - type: 'null'
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        requested_by:
          anyOf:
          - type: string
          - type: 'null'
        metadata:
          type: object
          additionalProperties: true
        status:
          enum:
          - cancelled
          - completed
          - failed
          - paused
          - ready
          - running
          - stuck
        leg:
          type: integer
        attempts:
          type: integer
        cancel_requested:
          type: boolean
        approvals:
          type: array
          items:
            $ref: '#/components/schemas/Approval'
        output: {}
        error:
          anyOf:
          - type: string
          - type: 'null'
        stuck:
          anyOf:
          - $ref: '#/components/schemas/Stuck'
          - type: 'null'
        waiting:
          anyOf:
          - type: string
          - type: 'null'
        created_at:
          type: string
        updated_at:
          type: string
        ended_at:
          anyOf:
          - type: string
          - type: 'null'
        erased_at:
          anyOf:
          - type: string
          - type: 'null'
        queued_behind:
          anyOf:
          - type: string
          - type: 'null'
        last_agent:
          anyOf:
          - type: string
          - type: 'null'
        last_response_id:
          anyOf:
          - type: string
          - type: 'null'
        usage:
          anyOf:
          - $ref: '#/components/schemas/Usage'
          - type: 'null'
        waits_for:
          anyOf:
          - enum:
            - hold
            - subject
            - subject_in_doubt
          - type: 'null'
        hold_id:
          anyOf:
          - type: string
          - type: 'null'
        format:
          type: string
          description: 'Default: "openai-agents-python".'
        steps_in_doubt:
          type: array
          items:
            type: string
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        traceparent:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - agent
      - agent_version
      - sdk_version
      - schema_version
      - session_id
      - requested_by
      - metadata
      - status
      - leg
      - attempts
      - cancel_requested
      - approvals
      - created_at
      - updated_at
      - ended_at
    RunData:
      title: RunData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - run_id
      - agent
      - session_id
    RunHeldData:
      title: RunHeldData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        hold_id:
          type: string
      required:
      - run_id
      - agent
      - session_id
      - hold_id
    RunPausedData:
      title: RunPausedData
      description: '`needs_person` is false if rules and standing votes have settled every call.'
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        executions:
          type: array
          items:
            $ref: '#/components/schemas/ExecutionData'
        needs_person:
          type: boolean
          description: 'Default: true.'
      required:
      - run_id
      - agent
      - session_id
    RunResolvedData:
      title: RunResolvedData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        reason:
          enum:
          - attempts_exhausted
          - incompatible
          - outcome_unknown
          - tool_changed
        action:
          type: string
        step_id:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - run_id
      - agent
      - session_id
      - reason
      - action
      - step_id
    RunResumedData:
      title: RunResumedData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        decisions:
          type: array
          items:
            $ref: '#/components/schemas/DecisionData'
      required:
      - run_id
      - agent
      - session_id
      - decisions
    RunStartedData:
      title: RunStartedData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        requested_by:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - run_id
      - agent
      - session_id
      - requested_by
    RunStuckData:
      title: RunStuckData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        executions:
          type: array
          items:
            $ref: '#/components/schemas/ExecutionData'
        reason:
          enum:
          - attempts_exhausted
          - incompatible
          - outcome_unknown
          - tool_changed
      required:
      - run_id
      - agent
      - session_id
      - reason
    Session:
      title: Session
      type: object
      properties:
        id:
          type: string
        version:
          type: integer
        length:
          type: integer
        open_run_id:
          anyOf:
          - type: string
          - type: 'null'
        held:
          anyOf:
          - $ref: '#/components/schemas/Held'
          - type: 'null'
        compaction:
          $ref: '#/components/schemas/Gate'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - version
      - length
      - open_run_id
      - held
      - compaction
    SessionCompactedData:
      title: SessionCompactedData
      type: object
      properties:
        session_id:
          type: string
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        version:
          type: integer
        before:
          type: integer
        after:
          type: integer
      required:
      - session_id
      - version
      - before
      - after
    SessionData:
      title: SessionData
      type: object
      properties:
        session_id:
          type: string
        tenant:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - session_id
    SnapshotReadData:
      title: SnapshotReadData
      type: object
      properties:
        run_id:
          type: string
        agent:
          type: string
        session_id:
          anyOf:
          - type: string
          - type: 'null'
        tenant:
          anyOf:
          - type: string
          - type: 'null'
        purpose:
          type: string
      required:
      - run_id
      - agent
      - session_id
      - purpose
    Start:
      title: Start
      description: A run that starts now. `memo` is the worker's own note, handed back with a claim. One that is
        queued instead comes back `ready`, with an empty `lease`.
      type: object
      properties:
        agent:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        agent_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        sdk_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        session_id:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s|\.\.?$)[^/\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        requested_by:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        tenant:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        metadata:
          type: object
          additionalProperties: true
        expires_in_seconds:
          anyOf:
          - type: number
            exclusiveMinimum: 0
            maximum: 316224000
          - type: 'null'
        stream:
          type: boolean
          description: 'Default: false.'
        input:
          anyOf:
          - type: string
          - type: array
            items:
              type: object
              additionalProperties: true
        context: {}
        max_turns:
          anyOf:
          - type: integer
            minimum: 1
            maximum: 1000000
          - type: 'null'
        on_busy:
          enum:
          - queue
          - refuse
          - supersede
          description: 'Default: "refuse".'
        start_with:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        journal:
          type: boolean
          description: 'Default: false.'
        memo:
          type: object
          additionalProperties: true
      required:
      - agent
      - input
      additionalProperties: false
    Started:
      title: Started
      description: '`memo` is the one that was sent, with `unsent` if a provider''s conversation is open.'
      type: object
      properties:
        run:
          $ref: '#/components/schemas/Run'
        lease:
          type: string
        lease_seconds:
          type: number
        memo:
          type: object
          additionalProperties: true
      required:
      - run
      - lease
      - lease_seconds
    StatusChange:
      title: StatusChange
      description: The data of a `run` event. The last one has the run's `output` or `error`.
      type: object
      properties:
        id:
          type: string
        status:
          enum:
          - cancelled
          - completed
          - failed
          - paused
          - ready
          - running
          - stuck
        output: {}
        error:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - status
    Step:
      title: Step
      description: 'A model exchange or a tool call. `data` is given to the lease holder only. `earlier_starts`
        are the times before `started_at` at which it began and never reported. `execution` says what became of
        it, as for an approval. The `output` of a call that was `cut_off` is Sayso''s notice to the model. A tool
        that `reported_late` did so after the model had been given another output, and its own is `late_output`.
        Only a run''s stream has `refused` steps: calls that were rejected, or that expired.'
      type: object
      properties:
        id:
          type: string
        leg:
          type: integer
        key:
          type: string
        kind:
          enum:
          - model
          - tool
        name:
          type: string
        status:
          enum:
          - finished
          - started
        execution:
          enum:
          - failed
          - finished
          - not_started
          - started
          - unknown
        approval_id:
          anyOf:
          - type: string
          - type: 'null'
        raised:
          anyOf:
          - type: string
          - type: 'null'
        resolution:
          anyOf:
          - enum:
            - done
            - skip
          - type: 'null'
        started_at:
          type: string
        finished_at:
          anyOf:
          - type: string
          - type: 'null'
        call_id:
          anyOf:
          - type: string
          - type: 'null'
        arguments:
          anyOf:
          - type: string
          - type: 'null'
        output:
          anyOf:
          - type: string
          - type: 'null'
        data:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        earlier_starts:
          type: array
          items:
            type: string
        error:
          anyOf:
          - type: string
          - type: 'null'
        blocked_by:
          anyOf:
          - type: string
          - type: 'null'
        reported_late:
          type: boolean
          description: 'Default: false.'
        late_output:
          anyOf:
          - type: string
          - type: 'null'
        cut_off:
          type: boolean
          description: 'Default: false.'
        refused:
          type: boolean
          description: 'Default: false.'
        facts:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
      required:
      - id
      - leg
      - key
      - kind
      - name
      - status
      - execution
      - approval_id
      - raised
      - resolution
      - started_at
      - finished_at
    StepReport:
      title: StepReport
      description: A journal entry. `key` names it within the leg, the same on every attempt. A step starts once,
        unless it is `repeatable`. If it never reports, the run stops for an admin; but one that is `ungated` comes
        back with the next claim, with a notice for the model as its output. `withdrawn` takes back a start that
        provably had no effect. `output` is what the model reads, `raised` the type of an exception, and `data`
        whatever else a retry needs. `blocked_by` names the guardrail that kept a call from running. `facts` are
        the call's, read just now.
      type: object
      properties:
        key:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        kind:
          enum:
          - model
          - tool
        name:
          type: string
        status:
          enum:
          - finished
          - started
          - withdrawn
        approval_id:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        repeatable:
          type: boolean
          description: 'Default: false.'
        ungated:
          type: boolean
          description: 'Default: false.'
        call_id:
          anyOf:
          - type: string
          - type: 'null'
        arguments:
          anyOf:
          - type: string
          - type: 'null'
        output:
          anyOf:
          - type: string
          - type: 'null'
        raised:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        blocked_by:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        data:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        facts:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        edit_fault:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required:
      - key
      - kind
      - name
      - status
      additionalProperties: false
    Steps:
      title: Steps
      description: Reports that are recorded together or not at all.
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepReport'
          maxItems: 513
          minItems: 1
      required:
      - lease
      - steps
      additionalProperties: false
    Stuck:
      title: Stuck
      description: Why a run needs a person, and the steps or approvals concerned.
      type: object
      properties:
        reason:
          enum:
          - attempts_exhausted
          - incompatible
          - outcome_unknown
          - tool_changed
        detail:
          type: string
        step_ids:
          type: array
          items:
            type: string
        approval_ids:
          type: array
          items:
            type: string
        reviewable:
          type: boolean
          description: 'Default: false.'
      required:
      - reason
      - detail
    SubjectTaken:
      title: SubjectTaken
      description: If it is not `granted`, ask again shortly or release the run, which then waits its turn.
      type: object
      properties:
        granted:
          type: boolean
      required:
      - granted
    Submit:
      title: Submit
      description: A run that has already paused. `snapshot` is the Python SDK's `RunState` as JSON. Any other worker
        sends its `calls`. The server then only keeps `snapshot`, under the `format` that it is given. With a `key`,
        the same calls give the same run for as long as that is stored.
      type: object
      properties:
        agent:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        agent_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        sdk_version:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        session_id:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s|\.\.?$)[^/\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        requested_by:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        tenant:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        metadata:
          type: object
          additionalProperties: true
        expires_in_seconds:
          anyOf:
          - type: number
            exclusiveMinimum: 0
            maximum: 316224000
          - type: 'null'
        stream:
          type: boolean
          description: 'Default: false.'
        snapshot:
          anyOf:
          - type: string
          - type: object
            additionalProperties: true
          - type: 'null'
        calls:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/NewCall'
            maxItems: 256
            minItems: 1
          - type: 'null'
        format:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        key:
          anyOf:
          - type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          - type: 'null'
        tools:
          type: array
          items:
            anyOf:
            - $ref: '#/components/schemas/ToolFacts'
            - type: 'null'
          maxItems: 256
        items:
          type: array
          items:
            type: object
            additionalProperties: true
          maxItems: 50000
        memo:
          type: object
          additionalProperties: true
        progress:
          anyOf:
          - $ref: '#/components/schemas/Progress'
          - type: 'null'
      required:
      - agent
      additionalProperties: false
    SummaryFailure:
      title: SummaryFailure
      description: Without `error`, the worker only gives its turn back, and another may begin at once.
      type: object
      properties:
        error:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required: []
      additionalProperties: false
    SummaryStart:
      title: SummaryStart
      description: A worker is about to summarise this `version`, and needs at most `seconds` for that.
      type: object
      properties:
        version:
          type: integer
          minimum: 0
        seconds:
          type: number
          exclusiveMinimum: 0
          maximum: 3600
          description: 'Default: 300.'
      required:
      - version
      additionalProperties: false
    SummaryTurn:
      title: SummaryTurn
      description: Not granted while another is in the making or waits, or soon after a failure.
      type: object
      properties:
        granted:
          type: boolean
      required:
      - granted
    TakeSubject:
      title: TakeSubject
      description: '`key` is that of the step which is to start on this subject.'
      type: object
      properties:
        lease:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        key:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
        subject:
          type: string
          maxLength: 100000
          pattern: \S
      required:
      - lease
      - key
      - subject
      additionalProperties: false
    ToolFacts:
      title: ToolFacts
      description: What a snapshot lacks about a pending call. `fingerprint` stands for the tool's definition. With
        `has_output_guardrails`, a result that a person gives in the tool's place enters no history unless a worker
        has passed it. `facts` are what the application knows about the call, and `facts_error` why they could not
        be read.
      type: object
      properties:
        annotations:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        fingerprint:
          anyOf:
          - type: string
            maxLength: 100000
          - type: 'null'
        has_output_guardrails:
          type: boolean
          description: 'Default: false.'
        facts:
          anyOf:
          - type: object
            additionalProperties: true
          - type: 'null'
        facts_error:
          anyOf:
          - type: string
            maxLength: 10000
          - type: 'null'
      required: []
      additionalProperties: false
    Trial:
      title: Trial
      description: 'What a draft would have done to one past approval. `disagrees`: people decided the opposite,
        or `edited` a call that would be approved. It is tried as the model made it.'
      type: object
      properties:
        approval_id:
          type: string
        tool:
          type: string
        status:
          enum:
          - approved
          - cancelled
          - expired
          - pending
          - rejected
        decided_by:
          type: array
          items:
            type: string
        action:
          enum:
          - approve
          - confirm
          - reject
          - review
        rule:
          anyOf:
          - type: string
          - type: 'null'
        error:
          anyOf:
          - type: string
          - type: 'null'
        disagrees:
          type: boolean
        edited:
          type: boolean
          description: 'Default: false.'
        over_budget:
          anyOf:
          - $ref: '#/components/schemas/OverBudget'
          - type: 'null'
      required:
      - approval_id
      - tool
      - status
      - decided_by
      - action
      - rule
      - error
      - disagrees
    TrialTotal:
      title: TrialTotal
      description: The calls to which one rule, or none, would have done this. `sum` is exact, as text.
      type: object
      properties:
        action:
          enum:
          - approve
          - confirm
          - reject
          - review
        rule:
          anyOf:
          - type: string
          - type: 'null'
        calls:
          type: integer
        sum:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - action
      - rule
      - calls
      - sum
    Trials:
      title: Trials
      description: '`items` are the newest. `totals` count all that were tried, and `left_out` says what not.'
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Trial'
        warnings:
          type: array
          items:
            type: string
        totals:
          type: array
          items:
            $ref: '#/components/schemas/TrialTotal'
        left_out:
          type: array
          items:
            type: string
      required:
      - items
    Usage:
      title: Usage
      type: object
      properties:
        requests:
          type: integer
          description: 'Default: 0.'
        input_tokens:
          type: integer
          description: 'Default: 0.'
        output_tokens:
          type: integer
          description: 'Default: 0.'
        total_tokens:
          type: integer
          description: 'Default: 0.'
      required: []
    Utterance:
      title: Utterance
      description: '`role` is a message''s role, or `call`, `result`, `summary`, or `delegation` for what a sub-agent
        was asked.'
      type: object
      properties:
        role:
          type: string
        text:
          type: string
        tool:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - role
      - text
    Vote:
      title: Vote
      description: 'A `standing` vote was cast by the service, on the voter''s earlier `always`. A `void` one does
        not count: while the call was pending, it was edited or the voter lost their access.'
      type: object
      properties:
        voter:
          type: string
        approve:
          type: boolean
        created_at:
          type: string
        always:
          type: boolean
        standing:
          type: boolean
        void:
          type: boolean
        via:
          enum:
          - key
          - slack
          - sso
          description: 'Default: "key".'
        comment:
          anyOf:
          - type: string
          - type: 'null'
        message:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - voter
      - approve
      - created_at
      - always
      - standing
      - void
    Webhook:
      title: Webhook
      description: '`url` is shown without its query. `secret` is given once, on creation or rotation.'
      type: object
      properties:
        id:
          type: string
        kind:
          enum:
          - notifier
          - webhook
        url:
          type: string
        events:
          type: array
          items:
            type: string
        agents:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
        enabled:
          type: boolean
        created_at:
          type: string
        secret:
          anyOf:
          - type: string
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
      required:
      - id
      - kind
      - url
      - events
      - agents
      - enabled
      - created_at
    WebhookChange:
      title: WebhookChange
      description: What is left out stays as it is. `null` takes a limit away.
      type: object
      properties:
        url:
          type: string
          maxLength: 2000
        events:
          type: array
          items:
            type: string
            maxLength: 200
            minLength: 1
            pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
          maxItems: 100
          minItems: 1
        agents:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
        tenants:
          anyOf:
          - type: array
            items:
              type: string
              maxLength: 200
              minLength: 1
              pattern: ^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$
            maxItems: 100
            minItems: 1
          - type: 'null'
      required: []
      additionalProperties: false
    WebhookData:
      title: WebhookData
      type: object
      properties:
        webhook_id:
          type: string
      required:
      - webhook_id
