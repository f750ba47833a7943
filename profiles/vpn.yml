vpn:
  provider: gce
  image: debian-12
  size: e2-micro
  location: europe-west4-a
  ip_forwarding: true
  tags: '["vpn"]'
  deploy: false
