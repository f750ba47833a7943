# The provider of the emulated services in docker-compose.yml. The emulator gives a token to
# anybody, so credentials.json holds no secret: it only says where to ask.
gce:
  driver: gce
  project: my-project
  api_endpoint: http://emulator:8089
