# `cloudctl --emulate` runs this file as it is. For a real run, name your own region and credential.
# If you have no AWS account, delete this file and profiles/ec2.yml: commands that ask every
# provider, such as -Q and -d, count one that they cannot ask as a failure.
ec2:
  driver: ec2
  location: eu-west-1
  # Without these two keys, the AWS SDK looks in the environment, in ~/.aws and at the host's role.
  id: my-access-key-id
  key: my-secret-access-key
