openapi: 3.0.3
info:
  title: signalbox-proxy
  version: v1
  description: |
    Circuit breakers for calls that do not go through one of the proxy's routes. Ask for a
    permit, make the call, and report how it ended.

    Only an answer with the header Signalbox-Rejected means that a call must not run. After
    any other error, or none within two seconds, let it run.

    A body may be 8 KiB long, and must arrive within two seconds.
  license: {name: Apache-2.0}
servers:
  - url: http://127.0.0.1:7480/_signalbox
paths:
  /v1/permits:
    post:
      operationId: askForPermit
      summary: Ask whether one call may run
      description: The first use of a name may wait a second for its shared state, and a call in Yellow 200 ms.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Ask'}
      responses:
        '201':
          description: The call may run. Report its outcome.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Permit'}
        '400': {$ref: '#/components/responses/Error'}
        '408': {$ref: '#/components/responses/Error'}
        '413': {$ref: '#/components/responses/Error'}
        '429': {$ref: '#/components/responses/Error'}
        '503':
          description: The breaker has rejected the call or, with Signalbox-Error instead, the proxy is shutting down.
          headers:
            Signalbox-Rejected:
              schema: {$ref: '#/components/schemas/Cause'}
            Retry-After:
              description: Seconds until a call may be let through, and at least 1.
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/permits/{id}:
    post:
      operationId: reportOutcome
      summary: Report how a permitted call ended
      description: A permit can be reported once. One that expires first counts as ignored.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Report'}
      responses:
        '204':
          description: The call is counted.
        '400': {$ref: '#/components/responses/Error'}
        '404': {$ref: '#/components/responses/Error'}
        '408': {$ref: '#/components/responses/Error'}
        '413': {$ref: '#/components/responses/Error'}
  /v1/breakers/{name}:
    get:
      operationId: readBreaker
      summary: Read a breaker's color
      description: Do not decide calls by it. Only a permit can be a probe, and only a report is counted.
      parameters:
        - name: name
          in: path
          required: true
          description: As in a request for a permit. Its '/' may be escaped or not.
          schema: {type: string}
        - {name: key, in: query, description: As in a request for a permit., schema: {type: string}}
      responses:
        '200':
          description: What calls meet in this pod now.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/State'}
        '400': {$ref: '#/components/responses/Error'}
        '429': {$ref: '#/components/responses/Error'}
  /healthz:
    get:
      operationId: checkHealth
      summary: Whether the proxy is serving, with or without Redis
      responses:
        '200':
          description: It is.
          content:
            text/plain:
              schema: {type: string}
        '503': {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      operationId: readMetrics
      summary: Metrics for Prometheus
      responses:
        '200':
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
components:
  responses:
    Error:
      description: The proxy has refused the request. This says nothing of the dependency.
      headers:
        Signalbox-Error:
          description: The problem's code.
          schema: {type: string}
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
  schemas:
    Ask:
      type: object
      additionalProperties: false
      required: [breaker]
      properties:
        breaker:
          type: string
          description: A CircuitBreaker's name in the pod's namespace, or NAMESPACE/NAME.
          example: mail
        key:
          type: string
          description: |
            A key of the breaker, such as a host or a tenant, which trips and recovers by itself.
            It is shown in status, so it must hold no secret. Calls with one of over 1,024 bytes run uncounted.
        timeoutSeconds:
          type: number
          minimum: 0.001
          maximum: 3600
          description: The call's own time limit. The permit lasts two seconds longer, or a minute if this is left out.
    Permit:
      type: object
      required: [id, expiresInSeconds]
      properties:
        id: {type: string}
        expiresInSeconds: {type: number}
    Report:
      type: object
      additionalProperties: false
      required: [outcome]
      properties:
        outcome:
          type: string
          enum: [success, failure, timeout, throttled, ignored]
          description: |
            success: the dependency answered, even if it said no.
            failure: it, or the way to it, is at fault.
            timeout: a failure by running out of time.
            throttled: a failure by being refused for a rate or a quota.
            ignored: the caller is at fault, or gave up.
        class:
          type: string
          maxLength: 64
          description: The kind of failure, in at most 64 bytes. It is shown in status and Events, so it must hold no secret.
          example: ConnectionRefusedError
        retryAfterSeconds:
          type: number
          minimum: 0
          maximum: 86400
          description: With throttled, how long the dependency asked its callers to wait.
    State:
      type: object
      required: [breaker, color, admittedPercent, shared]
      properties:
        breaker: {type: string, description: NAMESPACE/NAME}
        color: {type: string, enum: [Green, Yellow, Red]}
        admittedPercent: {type: integer, minimum: 0, maximum: 100, description: 'The share of calls that run, probes aside.'}
        shared: {type: boolean, description: 'False while the breaker runs alone, without Redis.'}
    Cause:
      type: string
      enum: [Tripped, Isolated, Probing, Shed, Locked]
    Problem:
      type: object
      description: As in RFC 9457. Only a rejection has breaker, cause and retryAfterSeconds.
      required: [title, status, detail, code]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        code:
          type: string
          enum: [Rejected, BadRequest, NoRoute, NoPermit, TooSlow, TooLarge, TooManyPermits, TooManyBreakers, Stopping, UpstreamFailed, UpstreamTimeout]
        breaker: {type: string}
        cause: {$ref: '#/components/schemas/Cause'}
        retryAfterSeconds: {type: integer}
