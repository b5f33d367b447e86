---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: circuitbreakers.signalbox.dev
spec:
  group: signalbox.dev
  names:
    categories:
    - signalbox
    kind: CircuitBreaker
    listKind: CircuitBreakerList
    plural: circuitbreakers
    shortNames:
    - cb
    singular: circuitbreaker
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.color
      name: Color
      type: string
    - jsonPath: .status.admittedPercent
      name: Admitted%
      type: integer
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.lock.color
      name: Lock
      type: string
    - jsonPath: .status.failingKeysTotal
      name: Failing-Keys
      type: integer
    - jsonPath: .status.clients
      name: Clients
      type: integer
    - jsonPath: .status.skew
      name: Skew
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.rules
      name: Rules
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          CircuitBreaker is one traffic light, shared by every pod that opens a breaker
          of this name. Green lets calls run, Red rejects them, and Yellow lets some
          through. With an empty spec it decides by itself when and how much to reject.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: spec says when the breaker trips and how it recovers. It
              may be empty.
            properties:
              allowedNamespaces:
                description: |-
                  allowedNamespaces lists other namespaces whose workloads may open this breaker,
                  as "namespace/name". Their calls count, and can trip it. It takes effect where
                  the operator manages Redis's users, as it does with the bundled Redis.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 500
                type: array
                x-kubernetes-list-type: set
              clockSkew:
                description: |-
                  clockSkew says when a node's clock is reported as wrong. Skew never changes
                  what a breaker does.
                properties:
                  disabled:
                    description: disabled turns off the ClockSkewed condition and
                      the pods' warning.
                    type: boolean
                  tolerance:
                    default: 5s
                    description: tolerance is how far a node's clock may be from Redis's,
                      from 100ms to 24h.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 24h with a unit of
                        ms, s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('24h')
                type: object
              emergencyKeyLocks:
                description: |-
                  emergencyKeyLocks are the locks that "kubectl signalbox lock --key" sets. Leave
                  them out of manifests. Each wins over its key's entry in perKey.locks.
                items:
                  description: KeyLock holds one key at one color.
                  properties:
                    color:
                      description: |-
                        color is Red, to reject every call, or Green, to let every call run. Calls
                        under a Green lock move nothing.
                      enum:
                      - Red
                      - Green
                      type: string
                    key:
                      description: |-
                        key is as the program gives it. One that is empty, has a space at an end or holds
                        anything that does not print is written as a Go string literal, quotes included.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    reason:
                      description: reason says why, for people. Rejected callers see
                        it too.
                      maxLength: 256
                      type: string
                    until:
                      description: |-
                        until is when the lock ends by Redis's clock, such as 2027-03-01T04:00:00Z.
                        It ends on time with the operator down. When unset, the lock stays until it
                        is removed.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date and time with a zone, such as 2027-03-01T04:00:00Z
                          or 2027-03-01 04:00:00+0000
                        reason: FieldValueForbidden
                        rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?
                          ?([Zz]|UTC|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)$') &&
                          timestamp(self.substring(0, 10) + 'T00:00:00Z') >= timestamp('1970-01-01T00:00:00Z')
                  required:
                  - color
                  - key
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - key
                x-kubernetes-list-type: map
              emergencyLock:
                description: |-
                  emergencyLock is the lock that "kubectl signalbox lock" sets. Leave it out of
                  manifests. While it is in force it wins over lock, which applies again after it.
                properties:
                  color:
                    description: |-
                      color is Red, to reject every call, or Green, to let every call run. Calls
                      under a Green lock move nothing.
                    enum:
                    - Red
                    - Green
                    type: string
                  reason:
                    description: reason says why, for people. Rejected callers see
                      it too.
                    maxLength: 256
                    type: string
                  until:
                    description: |-
                      until is when the lock ends by Redis's clock, such as 2027-03-01T04:00:00Z.
                      It ends on time with the operator down. When unset, the lock stays until it
                      is removed.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a date and time with a zone, such as 2027-03-01T04:00:00Z
                        or 2027-03-01 04:00:00+0000
                      reason: FieldValueForbidden
                      rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?
                        ?([Zz]|UTC|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)$') && timestamp(self.substring(0,
                        10) + 'T00:00:00Z') >= timestamp('1970-01-01T00:00:00Z')
                required:
                - color
                type: object
                x-kubernetes-map-type: atomic
              failOn:
                description: failOn lists the HTTP statuses and gRPC codes that are
                  failures.
                properties:
                  grpcCodes:
                    description: |-
                      grpcCodes lists gRPC codes. The default is Unavailable, DeadlineExceeded,
                      ResourceExhausted, Internal, Unknown and DataLoss.
                    items:
                      enum:
                      - Canceled
                      - Unknown
                      - InvalidArgument
                      - DeadlineExceeded
                      - NotFound
                      - AlreadyExists
                      - PermissionDenied
                      - ResourceExhausted
                      - FailedPrecondition
                      - Aborted
                      - OutOfRange
                      - Unimplemented
                      - Internal
                      - Unavailable
                      - DataLoss
                      - Unauthenticated
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  httpStatus:
                    description: |-
                      httpStatus lists statuses from 300 to 599, and the classes 3xx, 4xx and 5xx.
                      The default is 5xx, and also 429 when no trip rule is listed.
                    items:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(3xx|4xx|5xx|[345][0-9][0-9])$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a status from 300 to 599, or 3xx, 4xx or
                          5xx
                        reason: FieldValueForbidden
                        rule: type(self) in [string] || int(self) >= 300 && int(self)
                          <= 599
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              lock:
                description: lock holds the breaker at Red or Green, on top of its
                  real state.
                properties:
                  color:
                    description: |-
                      color is Red, to reject every call, or Green, to let every call run. Calls
                      under a Green lock move nothing.
                    enum:
                    - Red
                    - Green
                    type: string
                  reason:
                    description: reason says why, for people. Rejected callers see
                      it too.
                    maxLength: 256
                    type: string
                  until:
                    description: |-
                      until is when the lock ends by Redis's clock, such as 2027-03-01T04:00:00Z.
                      It ends on time with the operator down. When unset, the lock stays until it
                      is removed.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a date and time with a zone, such as 2027-03-01T04:00:00Z
                        or 2027-03-01 04:00:00+0000
                      reason: FieldValueForbidden
                      rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?
                        ?([Zz]|UTC|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)$') && timestamp(self.substring(0,
                        10) + 'T00:00:00Z') >= timestamp('1970-01-01T00:00:00Z')
                required:
                - color
                type: object
                x-kubernetes-map-type: atomic
              minimumNodes:
                default: 2
                description: |-
                  minimumNodes is how many nodes must be failing before the whole fleet trips,
                  unless every node that made calls is. Below that, only the failing pods turn
                  Red, and status lists their nodes as isolated.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
              mode:
                default: Enforce
                description: |-
                  mode is Enforce or Observe. In Observe, colors move and are reported, but
                  only a Red lock rejects calls.
                enum:
                - Enforce
                - Observe
                type: string
              perKey:
                description: perKey tunes the breaker's keys.
                properties:
                  idleTimeout:
                    description: idleTimeout is how long a pod remembers a healthy
                      key that gets no calls, from 1s to 24h.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 24h with a unit of ms,
                        s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('24h')
                  locks:
                    description: locks hold single keys at Red or Green. The breaker's
                      own lock wins over them.
                    items:
                      description: KeyLock holds one key at one color.
                      properties:
                        color:
                          description: |-
                            color is Red, to reject every call, or Green, to let every call run. Calls
                            under a Green lock move nothing.
                          enum:
                          - Red
                          - Green
                          type: string
                        key:
                          description: |-
                            key is as the program gives it. One that is empty, has a space at an end or holds
                            anything that does not print is written as a Go string literal, quotes included.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        reason:
                          description: reason says why, for people. Rejected callers
                            see it too.
                          maxLength: 256
                          type: string
                        until:
                          description: |-
                            until is when the lock ends by Redis's clock, such as 2027-03-01T04:00:00Z.
                            It ends on time with the operator down. When unset, the lock stays until it
                            is removed.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - message: must be a date and time with a zone, such as
                              2027-03-01T04:00:00Z or 2027-03-01 04:00:00+0000
                            reason: FieldValueForbidden
                            rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?
                              ?([Zz]|UTC|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)$')
                              && timestamp(self.substring(0, 10) + 'T00:00:00Z') >=
                              timestamp('1970-01-01T00:00:00Z')
                      required:
                      - color
                      - key
                      type: object
                      x-kubernetes-map-type: atomic
                    maxItems: 200
                    type: array
                    x-kubernetes-list-map-keys:
                    - key
                    x-kubernetes-list-type: map
                type: object
              recovery:
                description: recovery says how a Red breaker gets back to Green.
                properties:
                  allowedFailures:
                    description: |-
                      allowedFailures is how many bad probes are tolerated on the way to Green.
                      The default is 0.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                  concurrentProbes:
                    default: 1
                    description: concurrentProbes is how many probes may run at once,
                      across all pods.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  coolOff:
                    description: |-
                      coolOff is how long Red lasts before probing starts, from 100ms to 24h. When
                      unset, recovery is automatic: it probes often, and then lets calls back in as
                      fast as they go well. An edit applies from the next Red.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 24h with a unit of
                        ms, s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('24h')
                  maxCoolOff:
                    description: |-
                      maxCoolOff lets each failed recovery double the cool-off, up to this. With
                      coolOff set and maxCoolOff unset, the cool-off is fixed. It also caps a
                      wait that the dependency asks for, which is otherwise capped at 5m.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 24h with a unit of
                        ms, s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('24h')
                  probeTimeout:
                    default: 30s
                    description: |-
                      probeTimeout frees the slot of a probe that has not ended, from 100ms to 24h.
                      The call itself is not cancelled.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 24h with a unit of
                        ms, s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('24h')
                  rampUp:
                    description: |-
                      rampUp lets calls back in over at least this long after good probes, from 100ms
                      to 24h. With coolOff set and rampUp unset, they all return at once.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 24h with a unit of
                        ms, s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('24h')
                  successes:
                    default: 1
                    description: successes is how many good probes end a trip.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxCoolOff
                  message: must be at least coolOff
                  reason: FieldValueForbidden
                  rule: '!has(self.maxCoolOff) || !has(self.coolOff) || ![self.maxCoolOff,
                    self.coolOff].all(d, type(d) == string && d.matches(''^([0-9.]{1,19}(ms|s|m|h))+$''))
                    || duration(self.maxCoolOff) >= duration(self.coolOff)'
              trip:
                description: |-
                  trip lists the rules that turn the breaker Red; any one of them does. With
                  none listed the breaker is automatic: it trips on a dead or hung dependency,
                  and sheds a share of calls under overload, for as long as that helps.
                properties:
                  consecutiveFailures:
                    description: |-
                      consecutiveFailures trips on this many failures in a row across all pods.
                      With a window set, only failures inside it count.
                    format: int32
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                  failureRate:
                    description: failureRate trips when a share of the calls in the
                      window failed.
                    properties:
                      minimumCalls:
                        default: 20
                        description: minimumCalls is how many calls the window must
                          hold before the rule applies.
                        format: int32
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      percent:
                        default: 50
                        description: |-
                          percent is the share at or above which the rule trips, as a whole number
                          from 1 to 100.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a whole number from 1 to 100, with no %
                            sign or quotes, such as 50
                          reason: FieldValueForbidden
                          rule: type(self) == int && self >= 1 && self <= 100
                    type: object
                  failures:
                    description: |-
                      failures trips on this many failures in the window, whatever succeeded
                      between them.
                    format: int32
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                  for:
                    description: |-
                      for is how long a listed rule must hold before it trips, up to 24h. When unset
                      it trips at once.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 24h with a unit of ms,
                        s, m or h, such as 30s or 1m30s (a day is 24h)
                      reason: FieldValueForbidden
                      rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                        && duration(self) >= duration('0s') && duration(self) <= duration('24h')
                  slowCallRate:
                    description: slowCallRate trips when a share of the calls in the
                      window were slow.
                    properties:
                      minimumCalls:
                        default: 20
                        description: minimumCalls is how many calls the window must
                          hold before the rule applies.
                        format: int32
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      percent:
                        default: 50
                        description: |-
                          percent is the share at or above which the rule trips, as a whole number
                          from 1 to 100.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a whole number from 1 to 100, with no %
                            sign or quotes, such as 50
                          reason: FieldValueForbidden
                          rule: type(self) == int && self >= 1 && self <= 100
                      slowerThan:
                        description: |-
                          slowerThan is the duration above which a call is slow, from 1ms to 24h.
                          A slow probe is a bad one.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a duration from 1ms to 24h with a unit
                            of ms, s, m or h, such as 30s or 1m30s (a day is 24h)
                          reason: FieldValueForbidden
                          rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                            && duration(self) >= duration('1ms') && duration(self)
                            <= duration('24h')
                    required:
                    - slowerThan
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .for
                  message: applies to listed rules, so list one, or leave it out for
                    an automatic breaker
                  reason: FieldValueForbidden
                  rule: '!has(self.__for__) || has(self.consecutiveFailures) || has(self.failures)
                    || has(self.failureRate) || has(self.slowCallRate)'
              window:
                description: |-
                  window is how long a call counts, from 1s to 24h. When unset, counts cover
                  60s and a streak of failures never ages.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a duration from 1s to 24h with a unit of ms, s,
                    m or h, such as 30s or 1m30s (a day is 24h)
                  reason: FieldValueForbidden
                  rule: type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$')
                    && duration(self) >= duration('1s') && duration(self) <= duration('24h')
            type: object
          status:
            default:
              observedGeneration: -1
            description: status is what the operator last saw in Redis.
            properties:
              admittedPercent:
                description: |-
                  admittedPercent is about how many of the fleet's calls the color lets through,
                  probes aside. In Observe mode it is how many it would. It is absent when the
                  color is Unknown.
                format: int32
                type: integer
              clients:
                description: |-
                  clients is how many processes are attached. Zero means that no workload uses
                  this breaker. It is absent when the color is Unknown.
                format: int32
                type: integer
              color:
                description: |-
                  color is Green, Yellow or Red, or the lock's color while one is in force. It
                  is Unknown when the operator cannot read Redis.
                enum:
                - Green
                - Yellow
                - Red
                - Unknown
                type: string
              conditions:
                description: |-
                  conditions are Ready, Tripped, Shedding, ClockSkewed and NodesIsolated, and also
                  KeysFailing, Reconciling, Stalled or Delayed while one holds.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failingKeys:
                description: |-
                  failingKeys are 20 of the keys whose calls are being rejected: those that tripped
                  first, then those locked Red, and then the isolated ones. In a storm of changes
                  they lag by up to 30s.
                items:
                  description: FailingKey is a key whose calls are being rejected.
                  properties:
                    color:
                      description: |-
                        color is Red, or Yellow while the key is shed or ramped up, or once it has waited a
                        minute for a call to probe with.
                      type: string
                    isolated:
                      description: isolated is true if pods reject its calls though
                        the fleet has not tripped it.
                      type: boolean
                    key:
                      description: key is written as in a lock, and cut after 256
                        bytes. Treat it as text from a stranger.
                      type: string
                    lastError:
                      description: lastError is the class of the failure that tripped
                        it.
                      type: string
                    rule:
                      description: rule is the one that tripped it, the reason for
                        shedding, RampingUp or Locked.
                      type: string
                    since:
                      description: since is when the fleet tripped it, or else when
                        the operator first saw it so.
                      format: date-time
                      type: string
                  required:
                  - color
                  - key
                  - since
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              failingKeysTotal:
                description: |-
                  failingKeysTotal counts the failing keys, listed or not. Of the isolated ones it
                  counts at most five for each pod.
                format: int32
                type: integer
              incidentTotals:
                description: incidentTotals adds up the calls of all incidents, listed
                  or not.
                properties:
                  failed:
                    description: failed is the sum of their failed calls.
                    format: int64
                    type: integer
                  rejected:
                    description: rejected is the sum of their rejected calls.
                    format: int64
                    type: integer
                  time:
                    description: time is when these, and so the newest incident's
                      counts, were last brought up to date.
                    format: date-time
                    type: string
                required:
                - failed
                - rejected
                - time
                type: object
              incidents:
                description: incidents are the last 10, newest first. Locks and resets
                  are among them.
                items:
                  description: |-
                    Incident is a stretch of time in which calls were rejected or a lock was in
                    force. A reset at any other time is an incident with no length.
                  properties:
                    actions:
                      description: actions are the last 4 locks, unlocks and resets
                        after its start, oldest first.
                      items:
                        description: Action is something that a person did during
                          an incident.
                        properties:
                          kind:
                            description: kind is LockedRed, LockedGreen, Unlocked
                              or Reset.
                            type: string
                          reason:
                            description: reason is the start of a lock's reason.
                            type: string
                          time:
                            description: time is when it took effect.
                            format: date-time
                            type: string
                        required:
                        - kind
                        - time
                        type: object
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: atomic
                    cause:
                      description: |-
                        cause is the rule that tripped, the reason of the condition Shedding or
                        NodesIsolated, or LockedRed, LockedGreen, Reset or Unobserved.
                      type: string
                    end:
                      description: end is absent while it goes on.
                      format: date-time
                      type: string
                    failed:
                      description: failed is the calls that failed in it, with those
                        that led up to it.
                      format: int64
                      type: integer
                    message:
                      description: message says what was seen, or is the lock's reason.
                      type: string
                    rejected:
                      description: rejected is the calls that were rejected, or in
                        Observe mode would have been.
                      format: int64
                      type: integer
                    start:
                      description: start is when it began, by Redis's clock.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - failed
                  - rejected
                  - start
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              isolatedNodes:
                description: |-
                  isolatedNodes names the nodes that are to blame for pods that are Red by
                  themselves: the first 20 in alphabetical order.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              isolatedNodesTotal:
                description: isolatedNodesTotal counts the isolated nodes, listed
                  or not.
                format: int32
                type: integer
              isolatedWorkloads:
                description: |-
                  isolatedWorkloads names, as namespace/name, the workloads that are to blame for
                  pods that are Red by themselves: the first 20 in alphabetical order.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              lastHandledKeyReset:
                description: |-
                  lastHandledKeyReset is the last value of the signalbox.dev/reset-key annotation
                  that was acted on.
                type: string
              lastHandledReset:
                description: |-
                  lastHandledReset is the last value of the signalbox.dev/reset annotation
                  that was acted on.
                type: string
              lastTrip:
                description: lastTrip says when and why it last did.
                properties:
                  consecutiveFailures:
                    description: consecutiveFailures is the streak of failures at
                      that time.
                    format: int64
                    type: integer
                  failures:
                    description: failures is the failed calls in the window at that
                      time.
                    format: int64
                    type: integer
                  lastError:
                    description: |-
                      lastError is the class of the newest failure, such as "timeout" or
                      "HTTP 503". It holds error text only if the workload opted in.
                    type: string
                  rule:
                    description: |-
                      rule is Dead, Hung or MostlyFailing for an automatic breaker. Otherwise it is
                      ConsecutiveFailures, Failures, FailureRate or SlowCallRate. A program may add its own.
                    type: string
                  slowCalls:
                    description: slowCalls is the slow calls in the window at that
                      time.
                    format: int64
                    type: integer
                  successes:
                    description: successes is the successful calls in the window at
                      that time.
                    format: int64
                    type: integer
                  time:
                    description: time is when it tripped, by Redis's clock.
                    format: date-time
                    type: string
                  unanswered:
                    description: unanswered is the calls that were under way, when
                      the rule is Hung.
                    format: int64
                    type: integer
                required:
                - failures
                - rule
                - successes
                - time
                type: object
              lock:
                description: lock is the lock in force. It goes when its until has
                  passed.
                properties:
                  color:
                    description: |-
                      color is Red, to reject every call, or Green, to let every call run. Calls
                      under a Green lock move nothing.
                    enum:
                    - Red
                    - Green
                    type: string
                  reason:
                    description: reason says why, for people. Rejected callers see
                      it too.
                    maxLength: 256
                    type: string
                  until:
                    description: |-
                      until is when the lock ends by Redis's clock, such as 2027-03-01T04:00:00Z.
                      It ends on time with the operator down. When unset, the lock stays until it
                      is removed.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a date and time with a zone, such as 2027-03-01T04:00:00Z
                        or 2027-03-01 04:00:00+0000
                      reason: FieldValueForbidden
                      rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?
                        ?([Zz]|UTC|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)$') && timestamp(self.substring(0,
                        10) + 'T00:00:00Z') >= timestamp('1970-01-01T00:00:00Z')
                required:
                - color
                type: object
                x-kubernetes-map-type: atomic
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              recoveredAt:
                description: recoveredAt is when good probes last ended a trip.
                format: date-time
                type: string
              recoveryScheduledAfter:
                description: |-
                  recoveryScheduledAfter is when the cool-off ends. It is set for as long as
                  the condition Tripped is True. Under a cool-off of less than 5s
                  it does not follow each failed recovery.
                format: date-time
                type: string
              recoveryStartedAt:
                description: recoveryStartedAt is when the breaker last turned Yellow.
                format: date-time
                type: string
              rules:
                description: rules sums up the trip rules in force, or is "automatic".
                type: string
              shownKey:
                description: |-
                  shownKey describes the key that the annotation signalbox.dev/show-key names,
                  even if it is Green.
                properties:
                  color:
                    description: |-
                      color is Red, or Yellow while the key is shed or ramped up, or once it has waited a
                      minute for a call to probe with.
                    type: string
                  isolated:
                    description: isolated is true if pods reject its calls though
                      the fleet has not tripped it.
                    type: boolean
                  key:
                    description: key is written as in a lock, and cut after 256 bytes.
                      Treat it as text from a stranger.
                    type: string
                  lastError:
                    description: lastError is the class of the failure that tripped
                      it.
                    type: string
                  rule:
                    description: rule is the one that tripped it, the reason for shedding,
                      RampingUp or Locked.
                    type: string
                  since:
                    description: since is when the fleet tripped it, or else when
                      the operator first saw it so.
                    format: date-time
                    type: string
                required:
                - color
                - key
                - since
                type: object
              since:
                description: |-
                  since is when the breaker took this color. Red and Yellow are one outage, so
                  for both it is when that began.
                format: date-time
                type: string
              skew:
                description: skew sums up the ClockSkewed condition for kubectl get.
                type: string
              skewedNodes:
                description: |-
                  skewedNodes names the nodes whose clocks are beyond the tolerance: the first
                  20 in alphabetical order.
                items:
                  description: SkewedNode is a node whose clock is wrong.
                  properties:
                    name:
                      description: name is the node's name.
                      type: string
                    offset:
                      description: offset is how far its clock is ahead of Redis's
                        (+) or behind it (-), rounded.
                      type: string
                  required:
                  - name
                  - offset
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              skewedNodesTotal:
                description: skewedNodesTotal counts the skewed nodes, listed or not.
                format: int32
                type: integer
              traffic:
                description: |-
                  traffic is the fleet's calls, rounded. It is written when it has changed much, at
                  most once a minute, or every 10s in an incident. It is absent until there are calls.
                properties:
                  callsPerSecond:
                    description: callsPerSecond counts the calls that ran and those
                      that were rejected, to two digits.
                    format: int64
                    type: integer
                  failurePercent:
                    description: failurePercent is the share that failed, of the calls
                      that ran.
                    format: int32
                    type: integer
                  time:
                    description: time is when this was measured. It stands until traffic
                      has changed much.
                    format: date-time
                    type: string
                required:
                - callsPerSecond
                - failurePercent
                - time
                type: object
              trips:
                default: 0
                description: trips is how often the breaker has gone from Green to
                  Red.
                format: int64
                type: integer
              workloads:
                description: |-
                  workloads groups the attached processes: the first 20, by the share of them that
                  is rejecting calls and then by name.
                items:
                  description: Workload is the attached processes that have one workload
                    name.
                  properties:
                    clients:
                      description: clients is how many of its processes are attached.
                      format: int32
                      type: integer
                    name:
                      description: name is the pod's name without its controller's
                        suffixes, unless the program gave another.
                      type: string
                    namespace:
                      description: namespace is the one that its pods run in.
                      type: string
                    rejecting:
                      description: rejecting is how many of those reject some or all
                        calls, or in Observe mode would.
                      format: int32
                      type: integer
                  required:
                  - clients
                  - name
                  - namespace
                  - rejecting
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              workloadsTotal:
                description: workloadsTotal counts the workloads, listed or not.
                format: int32
                type: integer
              wouldReject:
                description: |-
                  wouldReject is, in Observe mode, how many calls the attached processes would
                  have rejected since they began, rounded down to one digit.
                format: int64
                type: integer
            type: object
        type: object
    selectableFields:
    - jsonPath: .status.color
    served: true
    storage: true
    subresources:
      status: {}
