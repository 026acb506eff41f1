cluster_name: docflume
num_tokens: 4
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: 127.0.0.1:@STORAGE_PORT@
listen_address: 127.0.0.1
storage_port: @STORAGE_PORT@
rpc_address: 127.0.0.1
native_transport_port: @PORT@

# A write is on disk when it is acknowledged, so that it survives SIGKILL.
commitlog_sync: batch
auto_snapshot: false
key_cache_size: 0MiB
counter_cache_size: 0MiB
