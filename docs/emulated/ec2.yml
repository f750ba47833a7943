# The EC2 provider of the emulated services in docker-compose.yml, with the emulator's own key.
ec2:
  driver: ec2
  api_endpoint: http://emulator:8089
  location: eu-west-1
  id: AKIAEMULATOR
  key: emulator-secret-key
