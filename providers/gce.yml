# `cloudctl --emulate` runs this file as it is. For a real run, name your own project.
gce:
  driver: gce
  project: my-project
  # Without these two keys, Google's application default credentials are used.
  # service_account_email_address: cloudctl@my-project.iam.gserviceaccount.com
  # service_account_private_key: ~/.config/cloudctl/key.json
