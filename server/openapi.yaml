openapi: 3.0.3
info:
  title: Tidegate
  version: "1"
  description: >-
    The HTTP API of a Tidegate server. Answers may gain fields; requests with unknown fields or options are refused.
    A subject or a pattern in a path is percent-decoded once, so its slashes may be sent as they are or as %2F.
    The server also takes null or an empty value for what may be left out.
    What a schema cannot say, such as a rule between two options, is in a description.
servers: [{url: ..}]
security: [{token: []}, {}]

paths:
  /v1/publish/{subject}:
    post:
      operationId: publish
      summary: Publish the body as one message
      parameters:
        - &subject {name: subject, in: path, required: true, schema: &subjectName {$ref: "#/components/schemas/Subject"}, example: stocks/IBM}
        - &key {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 256, pattern: '^[ -~]*$'}}
        - {name: qos, in: query, schema: &qos {type: string, enum: [guaranteed, standard]}}
        - {name: retained, in: query, schema: {type: boolean}}
        - {name: deleted, in: query, description: "As in a Draft. With true, the body is null or empty", schema: {type: boolean}}
        - {name: expires_at, in: query, schema: &deadline {$ref: "#/components/schemas/Deadline"}}
        - {name: deliver_at, in: query, schema: &due {$ref: "#/components/schemas/DeliverAt"}}
        - {name: delay_ms, in: query, schema: &delay {$ref: "#/components/schemas/Delay"}}
        - name: supersedes
          in: query
          description: One pattern, as in a Draft's supersedes. For several, give a JSON list in its place
          schema: &patternName {$ref: "#/components/schemas/Pattern"}
        - {name: reply_to, in: query, schema: *subjectName}
        - {name: headers, in: query, description: "As in a Draft, as JSON text", schema: {type: string, format: json, example: '{"tenant":"acme"}'}}
        - {name: append, in: query, description: "As in a Draft. The body is text, or a JSON string", schema: {type: boolean}}
        - {name: if_seq, in: query, schema: &ifSeq {$ref: "#/components/schemas/IfSeq"}}
        - {name: idempotency_key, in: query, description: In place of the header, schema: {type: string, maxLength: 256}}
        - name: idempotency_ttl_ms
          in: query
          description: It needs a key, and may be no longer than the server's history.idempotency_window
          schema: &positive {type: integer, format: int64, minimum: 1, maximum: 9007199254740991}
      requestBody:
        required: true
        content:
          application/json: {schema: &any {nullable: true}}
          text/plain: {schema: {type: string, minLength: 1}}
          application/octet-stream: {schema: {type: string, format: binary, minLength: 1}}
      responses:
        "200": &result {description: It is published, content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /v1/publish:
    post:
      operationId: publishBatch
      summary: Publish several messages, all or none
      description: The body may also be one message, or JSON Lines.
      parameters: [*key]
      requestBody:
        required: true
        content: {application/json: {schema: {type: array, minItems: 1, maxItems: 10000, items: {$ref: "#/components/schemas/Draft"}}}}
      responses:
        "200":
          description: One result for each message, in order
          content:
            application/json:
              schema: {type: object, required: [results], properties: {results: {type: array, items: {$ref: "#/components/schemas/Result"}}}}
        default: *error
  /v1/snapshot/{pattern}:
    parameters:
      - &pattern {name: pattern, in: path, required: true, schema: *patternName, example: stocks/**}
    get:
      operationId: listSnapshots
      summary: List the latest value of each subject, or those that a query selects
      parameters:
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - name: page
          in: query
          description: &pageText The next_page of the answer before
          schema: {type: string, pattern: '^[A-Za-z0-9_-]+$'}
        - &where {name: where, in: query, description: Only data that matches. Give the same for every page, schema: {$ref: "#/components/schemas/Filter"}}
        - &subjects {name: subjects, in: query, description: "More patterns beside the path's, as a JSON list. Give the same for every page", schema: {type: string, format: json, example: '["/funds/*"]'}}
        - &order {name: order_by, in: query, description: Give the same for every page, schema: {$ref: "#/components/schemas/Order"}}
        - &offset {name: offset, in: query, description: Rows to skip before the first page, schema: {type: integer, format: int64, minimum: 0, maximum: 9007199254740991}}
      responses:
        "200":
          description: A page. Subscribing from the first page's cursor misses nothing
          content:
            application/json:
              schema:
                type: object
                required: [messages, cursor, next_page]
                properties:
                  messages: &messages {type: array, items: {$ref: "#/components/schemas/Message"}}
                  cursor: {type: string}
                  next_page: &next {type: string, nullable: true}
                  total: {type: integer, format: int64, description: "How many snapshots match, if the request has where, order_by or offset"}
        default: *error
    delete:
      operationId: deleteSnapshot
      summary: Remove the snapshot of one subject, which has no wildcard
      parameters: [{<<: *subject, name: pattern}, *key]
      responses: {"200": *result, default: *error}
  /v1/history/{pattern}:
    get:
      operationId: listHistory
      summary: List guaranteed messages, oldest first
      parameters:
        - *pattern
        - *limit
        - &cursor {name: cursor, in: query, schema: {type: string}}
        - {name: last, in: query, schema: {type: integer, minimum: 1, maximum: 10000}}
        - {name: after, in: query, description: Only messages with a higher seq, schema: {type: integer, minimum: 0, maximum: 9007199254740991}}
        - {name: before, in: query, description: "Only messages with a lower seq. Without cursor and last, the page is the newest of them, and paging goes backwards", schema: {type: integer, minimum: 1, maximum: 9007199254740991}}
        - {<<: *where, description: "Only data that matches, and every deletion. Give the same for every page"}
        - *subjects
        - {name: count, in: query, description: Asks for the total, schema: {type: boolean}}
        - name: since
          in: query
          description: Milliseconds since 1970, an RFC 3339 time, or an age such as 15m
          schema: &moment
            type: string
            anyOf:
              - {type: string, pattern: '^([0-9]{1,9}|[1-9][0-9]{10,13})$'}
              - {type: string, format: date-time, pattern: '^[0-9-]{10}T[0-9:]{6}[0-5][0-9.:Z+-]+$'}
              - {type: string, pattern: '^([1-9][0-9]{0,4}(\.[0-9]+)?(h|m|s|ms)){1,4}$'}
        - name: until
          in: query
          description: Only messages before this time, given as since is. With limit, and without cursor and last, paging goes backwards
          schema: *moment
      responses:
        "200":
          description: A page. While more is true, ask again with its cursor, or backwards with its next_before, even if where has left this one empty
          content:
            application/json:
              schema:
                type: object
                required: [messages, cursor, more]
                properties:
                  messages: *messages
                  cursor: {type: string}
                  more: {type: boolean}
                  next_before: {type: integer, format: int64, description: "When paging backwards and there is more, the before of the next page"}
                  last_capped: {type: boolean, description: "The search for the last messages that match stopped at its bound, with fewer"}
                  total: {type: integer, format: int64, description: "With count, the messages from the start of this page to the end. Backwards, those of this page and all older ones"}
                  total_capped: {type: boolean, description: "Counting stopped at its bound, so there may be more than the total"}
        default: *error
  /v1/sse/{pattern}:
    get:
      operationId: subscribe
      summary: Subscribe by Server-Sent Events
      description: >-
        Any of order_by, limit, offset and have_rows makes it a window, which sends the results of a query on the snapshots.
        That excludes a cursor in any form, last, snapshot none and have.
      parameters:
        - *pattern
        - *cursor
        - {name: last, in: query, schema: {type: integer, minimum: 0, maximum: 10000}}
        - {name: snapshot, in: query, schema: {type: string, enum: [all, none]}}
        - {name: conflate_ms, in: query, description: Not together with last, schema: {type: integer, minimum: 0, maximum: 3600000}}
        - {name: priority, in: query, schema: &priority {type: string, enum: [high, normal, low]}}
        - {<<: *where, description: "Only data that matches and, outside a window, every deletion"}
        - {<<: *order, description: The order of a window}
        - {name: limit, in: query, description: "The most rows of a window. With 0, a result has only its total", schema: {type: integer, minimum: 0, maximum: 100000}}
        - {<<: *offset, description: Rows to skip before a window}
        - name: have_rows
          in: query
          description: The fingerprints of up to 10,000 rows that the client holds, in order. They are the previous list of a window's first result
          schema: {type: string, pattern: '^([0-9a-fA-F]{16})*$'}
        - {name: delta, in: query, description: "An update may have a patch in place of its data. Not together with snapshot none", schema: {type: boolean}}
        - name: have
          in: query
          description: >-
            What the client holds, so that the catch-up sends only the rest: a JSON object with since, and optionally buckets and resend.
            It needs conflate_ms, and excludes where and snapshot none
          schema: {type: string, format: json, example: '{"since":1798196529681}'}
        - {name: ticket, in: query, description: "For EventSource, which cannot set a header. It needs the cookie that came with it", schema: {type: string}}
        - {name: token, in: query, deprecated: true, description: "It shows in the logs of proxies; use ticket in its place", schema: {type: string}}
        - {name: Last-Event-ID, in: header, schema: {type: string}}
        - {name: lastEventId, in: query, description: "For polyfills, in place of that header", schema: {type: string}}
      responses:
        "200":
          description: >-
            Each event's data is a frame of the WebSocket protocol. With text/event-stream in its Accept header,
            a request gets a stream of one error frame in place of a 429 or 503
          content: {text/event-stream: {}}
        default: *error
  /v1/sse/ticket:
    post:
      operationId: createTicket
      summary: Exchange the token for a ticket and a cookie, with which a browser's EventSource can subscribe
      security: &tokenOnly [{token: []}]
      responses:
        "200":
          description: The ticket lasts as long as the token. The answer sets a cookie unless the request had one
          content:
            application/json:
              schema: {type: object, required: [ticket, expires_in_ms], properties: {ticket: {type: string}, expires_in_ms: &count {type: integer, format: int64}}}
        default: *error
  /v1/ws:
    get:
      operationId: openWebSocket
      summary: Open the WebSocket
      parameters:
        - &connection {name: Connection, in: header, required: true, schema: {type: string, enum: [Upgrade]}}
        - &upgrade {name: Upgrade, in: header, required: true, schema: {type: string, enum: [websocket]}}
        - &socketVersion {name: Sec-WebSocket-Version, in: header, required: true, schema: {type: string, enum: ["13"]}}
        - &socketKey {name: Sec-WebSocket-Key, in: header, required: true, schema: {type: string, pattern: '^[A-Za-z0-9+/]{22}==$'}}
      responses: {"101": {description: It is open}, default: *error}
  /mqtt:
    get:
      operationId: openMQTT
      summary: Open a WebSocket for MQTT 3.1.1 or 5
      description: The answer is 404 unless mqtt.listen or mqtt.tls_listen is set. A token in the request applies if the CONNECT has no password.
      parameters:
        - *connection
        - *upgrade
        - *socketVersion
        - *socketKey
        - {name: Sec-WebSocket-Protocol, in: header, required: true, schema: {type: string, enum: [mqtt]}}
      responses: {"101": {description: It is open}, default: *error}
  /v1/deliveries/{seq}:
    get:
      operationId: getDeliveries
      summary: Report what has become of a guaranteed message at each consumer
      description: It needs a publish grant for the message's subject. Once the report is no longer kept, the answer is 410 with the code report_gone.
      parameters:
        - {name: seq, in: path, required: true, description: As the publish answered it, schema: *positive}
        - {name: state, in: query, description: Lists only these. The counts always have all, schema: &outcome {$ref: "#/components/schemas/DeliveryState"}}
        - {name: limit, in: query, description: With 0 the list is empty, schema: {type: integer, minimum: 0, maximum: 10000, default: 1000}}
        - &afterName {name: page, in: query, description: "The name after which the list begins, such as the next_page of the answer before", schema: {type: string}}
        - {name: wait_ms, in: query, description: Waits up to this long until none is pending, schema: {type: integer, minimum: 0, maximum: 60000}}
        - {name: version, in: query, description: "With wait_ms, waits instead until the report differs from the one that had this version", schema: {type: string}}
      responses:
        "200": {description: The counts and a page of the list, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: *error

  /v1/consumers:
    get:
      operationId: listConsumers
      summary: List the consumers by name
      security: *tokenOnly
      parameters: [*limit, *afterName]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [consumers, next_page]
                properties: {consumers: {type: array, items: {$ref: "#/components/schemas/Consumer"}}, next_page: *next}
        default: *error
  /v1/consumers/{name}:
    parameters:
      - &name {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/ConsumerName"}}
    put:
      operationId: putConsumer
      summary: Create a consumer, or replace its settings
      description: With no settings, the consumer follows the one of the server's consumer_templates that makes its name.
      security: *tokenOnly
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
      responses:
        "200": &consumer {description: Its settings and counts, content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}}
        default: *error
    get:
      operationId: getConsumer
      summary: Show a consumer
      security: *tokenOnly
      responses: {"200": *consumer, default: *error}
    delete:
      operationId: deleteConsumer
      summary: Delete a consumer, with its backlog and dead letters
      security: *tokenOnly
      responses:
        "200": {description: It is gone, content: {application/json: {schema: {type: object, properties: {deleted: {type: boolean}}}}}}
        default: *error
  /v1/consumers/{name}/resume:
    post:
      operationId: resumeConsumer
      summary: Start a webhook again that its endpoint has stopped or paused
      parameters: [*name]
      responses: {"200": *consumer, default: *error}
  /v1/consumers/{name}/pending:
    get:
      operationId: listPending
      summary: List the messages that a consumer has not settled
      description: First come those that have had their turn, by seq, then the rest of the backlog, and then the delayed, by time.
      security: *tokenOnly
      parameters: [*name, *limit, &page {name: page, in: query, description: *pageText, schema: {type: string, pattern: '^[0-2](-(0|[1-9][0-9]{0,18})){2}$'}}]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [pending, next_page]
                properties: {pending: {type: array, items: {$ref: "#/components/schemas/Pending"}}, next_page: *next}
        default: *error
  /v1/consumers/{name}/dead-letters:
    parameters: [*name]
    get:
      operationId: listDeadLetters
      summary: List a consumer's dead letters by seq
      security: *tokenOnly
      parameters: [*limit, {<<: *page, schema: {type: string, pattern: '^[0-9]{1,18}$'}}]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [dead_letters, next_page]
                properties: {dead_letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}, next_page: *next}
        default: *error
    delete:
      operationId: purgeDeadLetters
      summary: Delete all dead letters, or those of a body such as that of a redrive
      security: *tokenOnly
      responses:
        "200": {description: How many, content: {application/json: {schema: {type: object, properties: {purged: *count}}}}}
        default: *error
  /v1/consumers/{name}/dead-letters/redrive:
    post:
      operationId: redriveDeadLetters
      summary: Deliver all dead letters again, or some
      security: *tokenOnly
      parameters: [*name]
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {seqs: {type: array, items: *positive}, mark: &mark {type: string, pattern: '^[1-9a-f][0-9a-f]{0,15}(-[1-9][0-9]{0,17}){2}$', description: Stands for the dead letters that a consumer had when it was shown}}}}}}
      responses:
        "200": {description: How many, content: {application/json: {schema: {type: object, properties: {redriven: *count}}}}}
        default: *error

  /v1/admin/nodes:
    get:
      operationId: listNodes
      summary: List the members, and the other nodes that this one has heard from
      security: *tokenOnly
      responses:
        "200":
          description: The nodes
          content:
            application/json:
              schema:
                type: object
                required: [level, nodes]
                properties:
                  cluster: {type: string}
                  level: {type: integer, description: The feature level in force}
                  stream:
                    type: object
                    description: The replicas of the cluster's stream, if its leader has answered in the last few seconds
                    required: [replicas]
                    properties:
                      replicas: *count
                      leader: {type: string}
                      behind: {type: array, items: {type: string}, description: The replicas that are down or catching up}
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        default: *error
  /v1/admin/nodes/{node}:
    delete:
      operationId: removeNode
      summary: Remove a member that is gone for good
      security: *tokenOnly
      parameters:
        - {name: node, in: path, required: true, description: The member's address or node, schema: {type: string, minLength: 1}}
        - {name: force, in: query, description: Even if the cluster then keeps less, schema: {type: boolean}}
      responses:
        "200":
          description: It is removed
          content:
            application/json:
              schema: {type: object, required: [removed], properties: {removed: {type: boolean}}}
        default: *error
  /v1/admin/reload:
    post:
      operationId: reload
      summary: Have this node read its configuration again
      description: It answers on a node that is not ready too. With bad_request, nothing has changed.
      security: *tokenOnly
      responses:
        "200":
          description: The new settings apply
          content:
            application/json:
              schema:
                type: object
                required: [node, changed, needs_restart]
                properties:
                  node: {type: string}
                  changed: {type: array, items: {type: string}, description: The keys of the settings that have changed}
                  needs_restart: {type: array, items: {type: string}, description: Those that differ too and keep their running values}
        default: *error
  /v1/admin/retention/resume:
    post:
      operationId: resumeRetention
      summary: Let retention remove what was restored from a backup
      security: *tokenOnly
      responses:
        "200":
          description: Retention applies to everything
          content:
            application/json:
              schema: {type: object, required: [resumed], properties: {resumed: {type: boolean}}}
        default: *error
  /v1/admin/erase:
    post:
      operationId: erase
      summary: Erase all that has been published to some subjects
      description: It answers once no node serves any of it. The bytes then go from the files, and getErasure tells when they have.
      security: *tokenOnly
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [subjects]
              additionalProperties: false
              properties:
                subjects: {type: array, minItems: 1, maxItems: 1000, items: *patternName, example: ["/users/alice/**"]}
      responses:
        "200": {description: Nothing serves them any more, content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}}
        default: *error
  /v1/admin/erase/{id}:
    get:
      operationId: getErasure
      summary: How far an erasure has come
      security: *tokenOnly
      parameters: [{name: id, in: path, required: true, schema: {type: string, minLength: 1}}]
      responses:
        "200": {description: Its progress, content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}}
        default: *error
  /v1/admin/health:
    get:
      operationId: getHealth
      summary: What is wrong with the whole cluster, and what to do about it
      security: *tokenOnly
      responses:
        "200":
          description: The findings, whatever the status
          content:
            application/json:
              schema:
                type: object
                required: [status, node, time, findings, nodes]
                properties:
                  status: {type: string, enum: [ok, warning, failing]}
                  node: {type: string, description: The address of the node that answers}
                  time: *count
                  findings: {type: array, items: {$ref: "#/components/schemas/Finding"}, description: The worst first}
                  omitted: {type: integer, description: How many more findings there are}
                  nodes: {type: array, items: {$ref: "#/components/schemas/Vitals"}}
        default: *error
  /v1/admin/stats:
    get:
      operationId: getStats
      summary: This node's metrics as one object
      security: *tokenOnly
      responses:
        "200": {description: Each metric by its name, content: {application/json: {schema: {type: object, additionalProperties: {type: number}}}}}
        default: *error
  /v1/admin/callers:
    get:
      operationId: listCallers
      summary: List the callers who take most of this node, the heaviest first
      security: *tokenOnly
      parameters: [{name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 20}}]
      responses:
        "200":
          description: The heaviest
          content:
            application/json:
              schema:
                type: object
                required: [node, callers]
                properties: {node: {type: string}, callers: {type: array, items: {$ref: "#/components/schemas/Caller"}}}
        default: *error
  /v1/admin/tenants:
    get:
      operationId: listTenants
      summary: List what each tenant of the budgets uses, heaviest first
      security: *tokenOnly
      parameters:
        - *limit
        - {<<: *page, schema: {type: string, pattern: '^[0-9]{1,18}-[0-9]{1,9}-([0-9a-f]{2})*$'}}
        - {name: tenant, in: query, description: Only the tenant with this name, schema: {type: string}}
      responses:
        "200":
          description: A page. A tenant whose size changes between two pages may be on both, or on neither
          content:
            application/json:
              schema:
                type: object
                required: [tenants, total, counting, next_page]
                properties:
                  tenants: {type: array, items: {$ref: "#/components/schemas/Tenant"}}
                  total: {<<: *count, description: How many there are on all pages}
                  counting: {type: boolean, description: "The node has just started, and the figures are still too low"}
                  next_page: *next
        default: *error
  /v1/admin/connections:
    get:
      operationId: listConnections
      summary: List the connections of this node or of all, node by node and oldest first
      security: *tokenOnly
      parameters:
        - *limit
        - {<<: *page, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: scope, in: query, schema: {type: string, enum: [node, cluster], default: node}}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [connections, next_page]
                properties:
                  connections: {type: array, items: {$ref: "#/components/schemas/Connection"}}
                  next_page: *next
                  unanswered: {$ref: "#/components/schemas/Unanswered"}
        default: *error
    delete:
      operationId: disconnectUser
      summary: Close a user's connections on all nodes
      security: *tokenOnly
      parameters: [&userName {name: user, in: query, required: true, schema: {type: string, minLength: 1}}]
      responses:
        "200":
          description: They are closing, except on the nodes that did not answer
          content:
            application/json:
              schema:
                type: object
                required: [disconnected, unanswered]
                properties: {disconnected: *count, unanswered: {$ref: "#/components/schemas/Unanswered"}}
        default: *error
  /v1/admin/connections/{connection}:
    delete:
      operationId: closeConnection
      summary: Close a connection, on whichever node has it
      security: *tokenOnly
      parameters: [{name: connection, in: path, required: true, schema: {type: string, minLength: 1}}]
      responses:
        "200": {description: It is closing, content: {application/json: {schema: {type: object, properties: {closed: {type: boolean}}}}}}
        default: *error
  /v1/admin/users/{user}:
    get:
      operationId: getUser
      summary: Show a user's connections on all nodes, and their recent refusals and disconnections
      security: *tokenOnly
      parameters: [{name: user, in: path, required: true, description: The sub of their tokens, schema: {type: string, minLength: 1}}]
      responses: &userResponses
        "200": {description: Also for a user whom no node knows, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: *error
  /v1/admin/users:
    get:
      operationId: findUser
      summary: The same as getUser, also for a name that a path cannot carry
      security: *tokenOnly
      parameters: [*userName]
      responses: *userResponses
  /v1/admin/revocations:
    get:
      operationId: listRevocations
      summary: List the revocations in force
      security: *tokenOnly
      responses:
        "200":
          description: All of them
          content:
            application/json:
              schema: {type: object, required: [revocations], properties: {revocations: {type: array, items: {$ref: "#/components/schemas/Revocation"}}}}
        default: *error
    post:
      operationId: revoke
      summary: Void one token, or a user's tokens until now
      security: *tokenOnly
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewRevocation"}}}}
      responses:
        "200": {description: It is in force, content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}}
        default: *error
  /v1/admin/recheck:
    post:
      operationId: recheck
      summary: Have every node ask auth.authorize_url again, and end the subscriptions that are no longer allowed
      security: *tokenOnly
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: A user, some patterns, or both for that user's rights to those. A pattern concerns every right that overlaps it
              additionalProperties: false
              minProperties: 1
              properties:
                user: {type: string, minLength: 1, maxLength: 4096}
                subject: *patternName
                subjects: {type: array, minItems: 1, maxItems: 100, items: *patternName}
      responses:
        "200": {description: The answers are forgotten, content: {application/json: {schema: {type: object, required: [rechecking], properties: {rechecking: {type: boolean}}}}}}
        default: *error
  /v1/admin/backup:
    get:
      operationId: backup
      summary: Download this node's store
      security: *tokenOnly
      responses: {"200": {description: A file for tidegate restore, content: {application/gzip: {}}}, default: *error}
  /v1/admin/pprof/{profile}:
    get:
      operationId: profile
      summary: One of Go's profiles, if pprof is on
      security: *tokenOnly
      parameters:
        - {name: profile, in: path, required: true, schema: {type: string, enum: [allocs, block, goroutine, heap, mutex, profile, threadcreate, trace]}}
      responses: {"200": {description: The profile, content: {application/octet-stream: {}, text/plain: {}}}, default: *error}

  /healthz:
    get:
      operationId: checkHealth
      summary: Whether the process serves
      responses:
        "200": &status {description: It does, content: {application/json: {schema: {type: object, properties: {status: {type: string}}}}}}
  /readyz:
    get:
      operationId: checkReadiness
      summary: Whether the node takes requests
      responses: {"200": *status, default: *error}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus, for a caller with metrics or admin
      responses: {"200": {description: The text format, content: {text/plain: {}}}, default: *error}
  /v1/openapi.json:
    get:
      operationId: getOpenAPI
      summary: This document
      responses: {"200": {description: OpenAPI 3.0, content: {application/json: {}}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, bearerFormat: JWT, description: The routes for consumers and under /v1/admin need admin}
  responses:
    Error:
      description: >-
        It failed. 429 and 503 have Retry-After. Only after the code unavailable may it have taken effect.
        A publish that a full consumer would have to keep gets 503 with the code storage_full, and the message names that consumer
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties:
                  code: {type: string, example: forbidden}
                  message: {type: string}
                  index: {type: integer, description: The message that failed a batch}
                  max_ttl_ms: {<<: *count, description: "The longest idempotency_ttl_ms, if a longer one was refused"}
                  seq: {<<: *count, description: "If an if_seq did not hold, the seq of the subject's value, or 0 if it has none. A standard value has no seq"}
                  retry_after_ms: {<<: *count, description: "How long to wait before the same request may succeed, if it may"}
  schemas:
    # Names are bounded in bytes, which a schema cannot count. So beyond ASCII it allows what is sure to fit.
    Subject:
      type: string
      description: Up to 32 segments and 512 bytes of UTF-8, with the leading slash that may be left out
      pattern: '^/?(\.{0,2}[^./*\x00-\x1f\x7f-\x9f]|\.{3})[^/*\x00-\x1f\x7f-\x9f]*(/(\.{0,2}[^./*\x00-\x1f\x7f-\x9f]|\.{3})[^/*\x00-\x1f\x7f-\x9f]*){0,31}$'
      maxLength: 512
      anyOf: &fewBytes
        - {type: string, maxLength: 127}
        - {type: string, pattern: '^/?[ -.0-~][ -~]{0,510}$'}
    Pattern:
      type: string
      description: A subject in which a segment may be *, and the last may be **
      pattern: '^/?(((\.{0,2}[^./*\x00-\x1f\x7f-\x9f]|\.{3})[^/*\x00-\x1f\x7f-\x9f]*|\*)/){0,31}((\.{0,2}[^./*\x00-\x1f\x7f-\x9f]|\.{3})[^/*\x00-\x1f\x7f-\x9f]*|\*\*?)$'
      maxLength: 512
      anyOf: *fewBytes
    Filter:
      type: string
      format: json
      description: >-
        A JSON object in MongoDB's query language, with dotted paths and the operators $eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $exists,
        $not, $and and $or. $contains finds text whatever its case
      example: '{"status":"open","total":{"$gte":100}}'
    Order:
      type: string
      description: >-
        Up to 8 terms, joined by commas or as a JSON list. Each is a dotted path, $time or $subject, with a leading - for descending.
        Ties go by subject
      example: status,-total
    ConsumerName:
      type: string
      description: Up to 256 bytes of UTF-8
      pattern: '^(\.{0,2}[^./*\x00-\x1f\x7f-\x9f]|\.{3})[^/*\x00-\x1f\x7f-\x9f]*$'
      maxLength: 256
      anyOf: [{type: string, maxLength: 64}, &ascii {type: string, pattern: '^[ -~]*$'}]
    Deadline:
      type: integer
      format: int64
      description: Milliseconds since 1970, in the future
      minimum: 1000000000000
      maximum: 253402300799999
    DeliverAt:
      type: integer
      format: int64
      description: >-
        When consumers may have the message, in milliseconds since 1970. Subscribers and history have it at once.
        It needs a guaranteed message, must be within 366 days and before expires_at, and excludes a delay_ms above 0.
        A time that has passed means now, but one that looks like seconds is refused
      minimum: 1
      maximum: 253402300799999
    Delay:
      type: integer
      format: int64
      description: In place of deliver_at, the milliseconds from now by the server's clock
      minimum: 0
      maximum: 31622400000
    IfSeq:
      type: integer
      format: int64
      description: >-
        The publish takes effect only if this is the seq of the subject's value or, with 0, if it has none.
        Otherwise it fails with conflict and the current seq, and its batch with it
      minimum: 0
      maximum: 9007199254740991
    Headers:
      type: object
      description: Delivered with the message. A name has 1 to 255 bytes, and all together at most 8 KiB as JSON
      maxProperties: 64
      additionalProperties: {type: string}
    Draft:
      type: object
      required: [subject]
      additionalProperties: false
      oneOf: [{required: [data]}, {required: [data_base64]}, {required: [deleted], properties: {deleted: {enum: [true]}}}]
      not: {required: [deliver_at, delay_ms], properties: {delay_ms: {minimum: 1}}}
      properties:
        subject: *subjectName
        data: *any
        data_base64: {type: string, format: byte, pattern: '^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$'}
        deleted:
          type: boolean
          description: >-
            True, in place of data, removes the subject's snapshot. A deletion is guaranteed whatever its qos, unless the server keeps no history.
            It excludes retained false, expires_at, deliver_at, delay_ms, reply_to and append
        qos: *qos
        retained: {type: boolean, description: "Whether it replaces the snapshot. While MQTT is on, an explicit true also sets the topic's retained message"}
        expires_at: *deadline
        deliver_at: *due
        delay_ms: *delay
        supersedes:
          type: array
          description: >-
            Cancels every earlier message of these patterns, at every consumer. It needs a guaranteed message,
            and one pattern of the token's publish grant must cover each
          minItems: 1
          maxItems: 64
          items: *patternName
        reply_to: *subjectName
        headers: &headers {$ref: "#/components/schemas/Headers"}
        append: {type: boolean, description: "The data, which must be a string, is added to the subject's value. It excludes retained false"}
        if_seq: *ifSeq
        idempotency_key: {type: string, maxLength: 256}
        idempotency_ttl_ms: {<<: *positive, description: "It needs a key, its own or the batch's, and may be no longer than the server's history.idempotency_window"}
    Message:
      type: object
      required: [subject, qos, time]
      properties:
        subject: {type: string}
        data: *any
        data_base64: {type: string, format: byte}
        qos: *qos
        retained: {type: boolean}
        time: &time {type: integer, format: int64, description: Milliseconds since 1970}
        expires_at: *time
        reply_to: {type: string, description: "In the publisher's inbox or, from an MQTT client, where that may publish"}
        from: {type: string, description: "The user who published it, if its subject's rule has sender true"}
        headers: *headers
        append: {type: boolean, description: "The data is a piece, which was added to the subject's text. A snapshot is always the whole text"}
        seq: *count
        deleted: {type: boolean}
    Result:
      type: object
      required: [subject, qos, duplicate]
      properties: {subject: {type: string}, qos: *qos, seq: *count, duplicate: {type: boolean}}
    Settings:
      type: object
      additionalProperties: false
      oneOf:
        - {required: [subject]}
        - {required: [subjects]}
        - {description: No settings, additionalProperties: false, properties: {name: {type: string}, template: {type: string}}}
      not:
        anyOf:
          - {required: [webhook, bridge]}
          - {required: [exclusive], properties: {exclusive: {enum: [true]}}, anyOf: [{required: [webhook]}, {required: [bridge]}]}
      properties: &settings
        name: {type: string, readOnly: true}
        template:
          type: string
          description: The name of the template that it follows. Any settings beside it must be that template's
          example: dev-{sub}
        subject: *patternName
        subjects:
          type: array
          description: In place of subject. Only subjects can change the patterns of a consumer that exists
          minItems: 1
          maxItems: 256
          items: *patternName
        start: {type: string, enum: [new, oldest], default: new}
        ack_timeout_ms: {type: integer, minimum: 1, maximum: 604800000, default: 30000}
        max_attempts: {type: integer, minimum: 1, maximum: 1000000, default: 5}
        backoff:
          type: object
          description: initial_ms may be no more than max_ms
          additionalProperties: false
          properties: {initial_ms: &wait {type: integer, minimum: 0, maximum: 604800000}, max_ms: *wait}
        max_in_flight: {type: integer, minimum: 1, maximum: 10000, default: 100}
        ordered: {type: boolean, description: "By default true with a webhook or a bridge, and otherwise false"}
        exclusive: {type: boolean, default: false}
        priority: *priority
        by_priority: {type: boolean, default: false, description: Messages whose rule has a higher priority go out first}
        max_bytes: {<<: *positive, default: 1073741824, description: Bounds the backlog and the dead letters together}
        when_full:
          type: string
          enum: [refuse, drop]
          description: Whether a consumer that has spent max_bytes has publishes refused, or drops messages. By default drop with max_age, and otherwise refuse
        max_age:
          type: string
          description: A message that has waited this long is dropped. A duration above zero, such as 90s, 1h30m or 7d
          pattern: '^([1-9][0-9]{0,3}(\.[0-9]+)?(d|h|m|s|ms))((0|[1-9][0-9]{0,3})(\.[0-9]+)?(h|m|s|ms)){0,3}$'
          example: 7d
        webhook:
          type: object
          required: [url]
          additionalProperties: false
          properties:
            url: {type: string, format: uri, pattern: '^https?://[^ #]+$', description: The server's webhooks.allowed_urls must cover it}
            secret: {type: string, pattern: '^whsec_([A-Za-z0-9+/]{4}){8,20}([A-Za-z0-9+/]{3}=|([A-Za-z0-9+/]{4})?([A-Za-z0-9+/]{2}==)?)$'}
        bridge:
          type: object
          description: One of the server's bridges, and a place that its kind of broker can have
          required: [name]
          additionalProperties: false
          properties: {name: {type: string, minLength: 1}, topic: {type: string}, exchange: {type: string}}
    Consumer:
      type: object
      description: >-
        It has subject or subjects, as its settings had. One whose name begins with mqtt/ or mqtt-share/ is the queue of an MQTT session
        or share group: it can be read and deleted, with each slash of its name as %2F, and has zero for the limits that it lacks
      required: [name, pending, delayed, in_flight, dead_letters, acked, dropped, cancelled, bytes, workers, oldest_age_ms]
      properties:
        <<: *settings
        subject: {type: string}
        subjects: {type: array, items: {type: string}}
        ack_timeout_ms: *count
        max_attempts: *count
        max_in_flight: *count
        when_full: {type: string, enum: [refuse, drop, end], description: "With end, its MQTT sessions end"}
        max_age: {type: string}
        pending: *count
        delayed: {<<: *count, description: Those of the pending whose deliver_at has not come}
        in_flight: *count
        dead_letters: *count
        mark: *mark
        acked: *count
        dropped: {<<: *count, description: "Under when_full: drop, or past max_age. For MQTT, what expired or was not for its client"}
        cancelled: {<<: *count, description: By a message that superseded them or by an erasure}
        bytes: {<<: *count, description: What counts against max_bytes}
        oldest_age_ms: {<<: *count, description: "The age of the oldest message that is due and not settled, or 0"}
        warning: {type: string, description: "Why it gets no messages, if the server's settings keep them from it"}
        workers:
          type: integer
          minimum: 0
          description: The workers that clients have connected, on all nodes that answer within 250 ms. A webhook or a bridge has none
        breaker:
          type: object
          required: [state]
          properties: {state: {type: string, enum: [closed, open, half_open, stopped, blocked]}, last_error: {type: string}}
    Pending:
      type: object
      required: [message, message_id, state, attempts]
      properties:
        message: {$ref: "#/components/schemas/Message"}
        message_id: {type: string}
        state:
          type: string
          enum: [in_flight, ready, waiting, blocked, delayed]
          description: >-
            What it waits for: in_flight, its worker's answer; ready, a worker; waiting, the end of a backoff or a postponement;
            blocked, the message before it under ordered; delayed, its deliver_at
        attempts: *count
        until: {<<: *time, description: "When that wait ends, in milliseconds since 1970"}
        error: {type: string, description: That of its last failed attempt}
    DeadLetter:
      type: object
      required: [message, message_id, attempts, reason, error, time]
      properties:
        message: {$ref: "#/components/schemas/Message"}
        message_id: {type: string}
        attempts: *count
        reason: {type: string, enum: [rejected, max_attempts, expired]}
        error: {type: string}
        time: *time
    Report:
      type: object
      required: [seq, subject, time, counts, version, deliveries, next_page]
      properties:
        seq: *count
        subject: {type: string}
        time: *time
        counts:
          type: object
          description: The message's consumers, by state
          required: [pending, acked, cancelled, dead, dropped]
          properties: {pending: *count, acked: *count, cancelled: *count, dead: *count, dropped: *count}
        version: {type: string, description: It changes with the report}
        deliveries: {type: array, description: By name, items: {$ref: "#/components/schemas/Delivery"}}
        next_page: *next
    Delivery:
      type: object
      required: [consumer, state, attempts, time]
      properties:
        consumer: {type: string}
        state: *outcome
        in_flight: {type: boolean, description: "It is pending, and a worker has it"}
        attempts: *count
        time: {<<: *time, description: "Since when it has been so, or else the time of the publish, in milliseconds since 1970"}
        reply: {<<: *any, description: What the ack had as its reply}
        error: {type: string, description: That of its last failed attempt}
    DeliveryState:
      type: string
      enum: [pending, acked, cancelled, dead, dropped]
      description: >-
        pending, not yet acknowledged; acked; cancelled, by a message that superseded it; dead, a dead letter;
        dropped, past max_age or by a consumer that was full
    Node:
      type: object
      required: [node, address, state, connections, seq, lag, level]
      properties:
        node: {type: string}
        address: {type: string}
        state: {type: string, enum: [ready, joining, diverged, unreachable]}
        connections: *count
        seq: *count
        lag: *count
        self: {type: boolean}
        votes: {type: boolean, description: It is one of cluster.peers}
        level: {type: integer, description: The highest feature level that it can follow}
        differs: {type: array, items: {type: string}, description: Its settings that are not the cluster's}
        clock_ahead_ms: {type: integer, description: "How far its machine's clock is ahead of the cluster's, if it is wrong"}
    Finding:
      type: object
      required: [kind, severity, nodes, since, summary, action, link]
      properties:
        kind: {type: string, description: "Such as disk_full or node_down. The manual lists them, and a later version may have more"}
        severity: {type: string, enum: [warning, failing]}
        nodes: {type: array, items: {type: string}, description: "The addresses of the nodes that it is about, or none for the whole cluster"}
        name: {type: string, description: "The consumer, bridge or setting that it is about"}
        count: {type: integer, description: "How many consumers it stands for, if they are too many to list"}
        since: *time
        summary: {type: string}
        detail: {type: string, description: Such as the last error}
        action: {type: string, description: What to do}
        link: {type: string, description: "Its cause in the console, relative to the console's address"}
    Vitals:
      type: object
      required: [address, state]
      properties:
        address: {type: string}
        state: {type: string, enum: [ready, joining, diverged, unreachable]}
        disk: {type: object, properties: {free_bytes: *count, total_bytes: *count, reserve_bytes: *count}}
        limits: {type: array, items: {type: object, properties: {setting: {type: string}, used: *count, limit: *count}}}
        certificate_expires: *time
    Tenant:
      type: object
      required: [tenant, budget, bytes, messages, subjects, messages_per_second, bytes_per_second, refused, limits]
      properties:
        tenant: {type: string, description: "The value of {tenant}, or empty if the budget has none"}
        budget: {type: string, description: The budget's match}
        bytes: {<<: *count, description: Its history}
        messages: {<<: *count, description: In its history}
        subjects: {<<: *count, description: "Those with history, a snapshot or a pending MQTT will"}
        messages_per_second: {type: number, description: "Published in the last ten seconds, through any node"}
        bytes_per_second: {type: number}
        refused:
          type: object
          description: Publishes that this node has refused, by the limit that they met
          required: [publish_rate, max_subjects]
          properties: {publish_rate: *count, max_subjects: *count}
        limits:
          type: object
          description: Those in force. One that is left out is not set
          required: [max_age_ms]
          properties: {max_age_ms: *count, max_bytes: *count, max_subjects: *count, publish_rate: *count}
    Caller:
      type: object
      description: Rates are for each second, over the last five to ten
      required: [kind, name, share, connections, subscription_bytes, query_bytes, inbound_bytes, outbound_bytes, queued_bytes, publish_rate, read_rate, refusal_rate, cores]
      properties:
        kind: {type: string, enum: [user, address, bridge], description: An address stands for its callers without a token}
        name: {type: string}
        share: {type: number, description: "The largest part that it has of any limit, from 0 to 1"}
        connections: *count
        subscription_bytes: {<<: *count, description: Of limits.subscription_bytes}
        query_bytes: {<<: *count, description: Of limits.query_bytes}
        inbound_bytes: {<<: *count, description: Of limits.inbound_bytes}
        outbound_bytes: {<<: *count, description: Of limits.outbound_bytes}
        queued_bytes: {<<: *count, description: Accepted and not yet stored}
        publish_rate: {type: number, description: Messages}
        read_rate: {type: number, description: Reads and new subscriptions}
        refusal_rate: {type: number, description: Requests that a limit turned away}
        cores: {type: number, description: "Time spent on its long requests, catch-ups and searches"}
    Connection:
      type: object
      required: [connection, transport, user, address, since, subscriptions]
      properties: &connectionProperties
        connection: {type: string}
        node: {type: string, description: Not in the list of one node}
        node_address: {type: string, description: Not in the list of one node}
        transport: {type: string, enum: [websocket, sse, grpc, mqtt]}
        client_id: {type: string, description: "Of an MQTT connection. A backslash, and any character that is not printable, is escaped with a backslash"}
        user: {type: string}
        token_id: {type: string}
        address: {type: string}
        since: *time
        subscriptions: *count
    Unanswered:
      type: array
      description: The nodes whose part is missing from the answer
      items:
        type: object
        required: [node, address, reason]
        properties: {node: {type: string}, address: {type: string}, reason: {type: string}}
    User:
      type: object
      required: [user, revoked, connection_count, connections, events, unanswered]
      properties:
        user: {type: string}
        revoked: {type: boolean, description: The tokens that were issued by the time of the revocation are refused}
        revocation: {$ref: "#/components/schemas/Revocation"}
        connection_count: *count
        connections: {type: array, description: Newest first, maxItems: 100, items: {$ref: "#/components/schemas/UserConnection"}}
        connections_cut: &cut {type: boolean, description: Present if the list leaves some out}
        events: {type: array, description: Newest first, maxItems: 100, items: {$ref: "#/components/schemas/UserEvent"}}
        events_cut: *cut
        unanswered: {$ref: "#/components/schemas/Unanswered"}
    UserConnection:
      type: object
      required: [connection, node, node_address, transport, user, address, since, expires_at, grants, subscription_count, subscriptions]
      properties:
        <<: *connectionProperties
        expires_at: {<<: *time, description: "When its token expires, in milliseconds since 1970"}
        grants:
          type: object
          description: Those of the token, and what auth.grants adds
          required: [subscribe, publish, consume, metrics, admin]
          properties:
            subscribe: &texts {type: array, items: {type: string}}
            publish: *texts
            consume: *texts
            metrics: {type: boolean}
            admin: {type: boolean}
            back_end: {type: boolean, description: Present if auth.authorize_url is asked about all else}
            cut: *cut
        subscription_count: *count
        subscriptions: {type: array, description: "By id or, if some are left out, by lag", maxItems: 100, items: {$ref: "#/components/schemas/Standing"}}
        subscriptions_cut: *cut
    Standing:
      type: object
      required: [id, kind, subjects, state, lag]
      properties:
        id: {type: integer, format: int64}
        kind: {type: string, enum: [subscription, window, worker]}
        subjects: *texts
        subjects_cut: *cut
        filter: {type: string, description: "Of MQTT, as the client wrote it"}
        qos: {type: integer, description: Of MQTT}
        where: {type: boolean, description: Present if a where leaves some of a subscription's messages out}
        conflate_ms: *count
        consumer: {type: string, description: The one whose backlog is the lag}
        state: {type: string, enum: [live, catching_up, behind, held, paused, full]}
        lag: {<<: *count, description: "The messages, or the rows of a window, that it has yet to be sent"}
        lag_bound: {type: string, enum: [at_least, at_most], description: Absent if the lag is exact}
        lag_ms: {<<: *count, description: "The age of the oldest of those messages, if that is in memory"}
        in_flight: *count
    UserEvent:
      type: object
      description: A refusal or a disconnection, or the latest of several that are alike
      required: [time, count, first_time, kind, code, reason, transport, address, node, node_address]
      properties:
        time: *time
        count: *count
        first_time: *time
        kind: {type: string, enum: [refusal, disconnection]}
        action: {type: string, enum: [connect, refresh, subscribe, publish, consume, settle, read, request]}
        subjects: *texts
        subjects_cut: *cut
        consumer: {type: string}
        route: {type: string, description: Of an HTTP request}
        code: {type: string, description: "That of an error, or closed, lost or timed_out"}
        reason: {type: string}
        transport: {type: string, enum: [websocket, sse, grpc, mqtt, http]}
        connection: {type: string}
        client_id: {type: string}
        token_id: {type: string}
        address: {type: string}
        node: {type: string}
        node_address: {type: string}
    NewRevocation:
      type: object
      description: Without expires_at it never ends
      additionalProperties: false
      oneOf: [{required: [token_id]}, {required: [user]}]
      properties:
        token_id: &revoked {type: string, minLength: 1, maxLength: 4096, anyOf: [{type: string, maxLength: 1024}, *ascii]}
        user: *revoked
        expires_at: *deadline
    Erasure:
      type: object
      required: [id, state, time, messages, snapshots]
      properties:
        id: {type: string}
        state:
          type: string
          enum: [removing, rewriting, expiring, done]
          description: While it is rewriting, some node has the bytes in its files. While it is expiring, only the cluster's stream has them
        time: *time
        messages: {type: integer, format: int64, description: How many it has taken out of history}
        snapshots: {type: integer, format: int64, description: How many it has deleted}
        nodes:
          type: array
          description: The members of the cluster, running or not. Absent on a single node
          items:
            type: object
            required: [address, rewritten]
            properties:
              address: {type: string}
              rewritten: {type: boolean, description: Its files no longer have the bytes}
        in_stream: {type: boolean, description: The cluster's stream may still have the bytes. Absent on a single node}
    Revocation:
      type: object
      description: It has token_id or user
      properties:
        token_id: {type: string}
        user: {type: string}
        time: *time
        expires_at: {<<: *time, nullable: true, description: "When it ends, in milliseconds since 1970. With null it never does"}
