
authenticator: PasswordAuthenticator
client_encryption_options:
  enabled: true
  optional: false
  keystore: "@CERT_DIR@/server.pem"
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
