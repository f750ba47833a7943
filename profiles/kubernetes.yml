# A real run needs the dual-stack subnetwork first, and firewall rules: see docs/guides/kubespray.md.
kubernetes-node:
  provider: gce
  image: debian-12
  size: e2-standard-2
  location: europe-west4-a
  # The image's 10 GB is tight for real workloads. With more, Google warns that the
  # system has to grow its root partition, which Debian's image does by itself.
  # disk_size: 50
  subnetwork: kubernetes
  external_ipv6: ephemeral
  # Pods send from addresses that are not the node's.
  ip_forwarding: true
  tags: [kubernetes]
  deploy: false
