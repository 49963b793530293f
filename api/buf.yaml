version: v2
lint:
  use: [STANDARD, COMMENTS]
  except:
    - SERVICE_SUFFIX # it is tidegate.v1.Tidegate
    - RPC_REQUEST_RESPONSE_UNIQUE # PublishStream carries what Publish does
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
