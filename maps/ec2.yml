# cloudctl-map: ec2
#
# A store, and two web servers that are told its address. One has an Elastic IP.
ec2-store:
  - store1
ec2-web:
  - web1:
      external_ip: web1
      delete_address: true
      userdata: &boot |
        #!/bin/sh
        echo '${cloudctl:store1.private_ip} store' >> /etc/hosts
  - web2:
      userdata: *boot
