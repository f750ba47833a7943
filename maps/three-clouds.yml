# cloudctl-map: three-clouds
#
# A database on Proxmox, a gateway on GCE that waits for it, and a web server on
# EC2 that is tagged with the gateway's address.
pve-vm:
  - records1
vpn:
  - gateway1:
      requires: [records1]
ec2-web:
  - front1:
      tag:
        Gateway: ${cloudctl:gateway1.public_ip}
