# cloudctl-map: vpn
#
# Three VPN gateways in three zones. Each gets the static address of its name,
# which is reserved on the first run and outlives the machine.
vpn:
  - vpn1:
      location: europe-west4-a
      external_ip: vpn1
  - vpn2:
      location: europe-west4-b
      external_ip: vpn2
  - vpn3:
      location: europe-west4-c
      external_ip: vpn3
