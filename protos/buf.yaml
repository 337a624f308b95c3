version: v2
lint:
  use: [STANDARD, COMMENTS]
  except:
    # One envelope and one result travel through every service, so the call RPCs share them.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    # A field whose name says it all needs no comment; messages, enums and RPCs always have one.
    - COMMENT_FIELD
    - COMMENT_ENUM_VALUE
    - COMMENT_ONEOF
