# A machine in the default VPC, from Debian's newest image.
ec2-web:
  provider: ec2
  image: debian-12-amd64-*
  size: t3.micro
  availability_zone: eu-west-1a
  fallback_locations: [eu-west-1b, eu-west-1c]
  securitygroupname: default
  block_device_mappings:
    - DeviceName: /dev/xvda
      Ebs.VolumeSize: 20
      Ebs.VolumeType: gp3
  tag: { Role: web }
  deploy: false

# Its volume outlives it, and goes to the next machine of the same name.
ec2-store:
  extends: ec2-web
  size: t3.small
  external_ip: None
  volumes:
    - { device: /dev/sdf, size: 50, type: gp3, encrypted: true }
  tag: { Role: store }
