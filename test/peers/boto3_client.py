"""Calls every action of the emulator with boto3, and prints what it saw and what was amiss."""

import json
import sys

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError
from botocore_model import faults_in_reply

endpoint, key, secret, role = sys.argv[1:]
REGION, ZONE = "eu-west-1", "eu-west-1a"
QUICKLY = {"Delay": 0.02, "MaxAttempts": 500}
checked, faults, seen = set(), set(), {}


def check(http_response, model, **_):
    if http_response.status_code == 200:
        checked.add(model.name)
        faults.update(faults_in_reply(http_response.content, model))


def client(service, *keys):
    config = Config(retries={"total_max_attempts": 1})
    made = boto3.Session(*keys, region_name=REGION).client(
        service, endpoint_url=endpoint, config=config
    )
    made.meta.events.register("after-call", check)
    return made


def refusal(call, **parameters):
    try:
        call(**parameters)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return None


def named(name, *types):
    return [{"ResourceType": one, "Tags": [{"Key": "Name", "Value": name}]} for one in types]


def where(name, value):
    return [{"Name": name, "Values": [value]}]


def wait(waiter, **parameters):
    ec2.get_waiter(waiter).wait(WaiterConfig=QUICKLY, **parameters)


def read_catalogue():
    ec2.describe_regions(AllRegions=True)
    ec2.describe_availability_zones()
    ec2.describe_account_attributes()
    ec2.describe_instance_type_offerings(LocationType="availability-zone")
    ec2.describe_vpcs()
    ec2.get_ebs_encryption_by_default()
    pages = ec2.get_paginator("describe_instance_types").paginate()
    seen["sizes"] = len(list(pages.search("InstanceTypes[]")))
    images = ec2.describe_images(Owners=["amazon"], Filters=where("name", "debian-12-amd64-*"))
    [subnet] = ec2.describe_subnets(Filters=where("tag:Name", "main-a"))["Subnets"]
    [group] = ec2.describe_security_groups(Filters=where("group-name", "web"))["SecurityGroups"]
    return images["Images"][0]["ImageId"], subnet["SubnetId"], group["GroupId"]


def launch(**parameters):
    request = {"ImageId": image, "InstanceType": "m5.large", "MinCount": 1, "MaxCount": 1}
    instance = ec2.run_instances(**request, **parameters)["Instances"][0]
    wait("instance_running", InstanceIds=[instance["InstanceId"]])
    return instance


def launch_web():
    data = {"VolumeSize": 20, "VolumeType": "gp3", "Encrypted": True, "KmsKeyId": "alias/data"}
    card = {"SubnetId": subnet, "Groups": [group], "SecondaryPrivateIpAddressCount": 1}
    return launch(
        ClientToken="web-1",
        KeyName="deploy",
        UserData="#cloud-config\n",
        IamInstanceProfile={"Name": "web"},
        Placement={"AvailabilityZone": ZONE, "GroupName": "spread", "Tenancy": "default"},
        MetadataOptions={"HttpTokens": "required"},
        BlockDeviceMappings=[{"DeviceName": "/dev/sdf", "Ebs": data}],
        NetworkInterfaces=[{"DeviceIndex": 0, "AssociatePublicIpAddress": True, **card}],
        TagSpecifications=named("web <1>", "instance", "volume", "network-interface"),
    )["InstanceId"]


def use_attributes(web):
    ec2.create_tags(Resources=[web], Tags=[{"Key": "a", "Value": "b"}, {"Key": "c", "Value": ""}])
    ec2.delete_tags(Resources=[web], Tags=[{"Key": "a"}])
    tags = ec2.describe_tags(Filters=where("resource-id", web))["Tags"]
    seen["tags"] = {tag["Key"]: tag["Value"] for tag in tags}
    seen["console"] = ec2.get_console_output(InstanceId=web)["Output"]
    ec2.describe_instance_status(InstanceIds=[web])
    ec2.monitor_instances(InstanceIds=[web])
    ec2.unmonitor_instances(InstanceIds=[web])
    ec2.modify_instance_metadata_options(InstanceId=web, HttpPutResponseHopLimit=2)
    for attribute in (
        *("instanceType", "userData", "ebsOptimized", "rootDeviceName", "blockDeviceMapping"),
        *("disableApiTermination", "disableApiStop", "instanceInitiatedShutdownBehavior"),
        *("sourceDestCheck", "groupSet"),
    ):
        ec2.describe_instance_attribute(InstanceId=web, Attribute=attribute)

    [old] = ec2.describe_iam_instance_profile_associations()["IamInstanceProfileAssociations"]
    new = ec2.replace_iam_instance_profile_association(
        AssociationId=old["AssociationId"], IamInstanceProfile={"Name": "db"}
    )["IamInstanceProfileAssociation"]
    ec2.disassociate_iam_instance_profile(AssociationId=new["AssociationId"])
    by_arn = {"Arn": old["IamInstanceProfile"]["Arn"]}
    ec2.associate_iam_instance_profile(InstanceId=web, IamInstanceProfile=by_arn)


def use_network(web):
    tags = named("second", "network-interface")
    made = ec2.create_network_interface(SubnetId=subnet, TagSpecifications=tags)
    card = {"NetworkInterfaceId": made["NetworkInterface"]["NetworkInterfaceId"]}
    attachment = ec2.attach_network_interface(InstanceId=web, DeviceIndex=1, **card)
    ec2.assign_private_ip_addresses(SecondaryPrivateIpAddressCount=1, **card)
    ec2.modify_network_interface_attribute(SourceDestCheck={"Value": False}, **card)
    address = ec2.allocate_address(Domain="vpc", TagSpecifications=named("front", "elastic-ip"))
    allocation = {"AllocationId": address["AllocationId"]}
    association = ec2.associate_address(AllowReassociation=False, **allocation, **card)
    seen["holder"] = ec2.describe_addresses()["Addresses"][0]["InstanceId"]
    seen["release"] = refusal(ec2.release_address, **allocation)
    ec2.describe_network_interfaces()
    ec2.describe_instances()
    ec2.disassociate_address(AssociationId=association["AssociationId"])
    ec2.release_address(**allocation)
    ec2.detach_network_interface(AttachmentId=attachment["AttachmentId"])
    ec2.delete_network_interface(**card)


def use_volume(web):
    made = ec2.create_volume(AvailabilityZone=ZONE, Size=10, VolumeType="io2", Iops=500)
    volume = made["VolumeId"]
    wait("volume_available", VolumeIds=[volume])
    ec2.attach_volume(VolumeId=volume, InstanceId=web, Device="/dev/sdg")
    wait("volume_in_use", VolumeIds=[volume])
    ec2.modify_volume(VolumeId=volume, Size=12, VolumeType="gp3")
    ec2.describe_volumes_modifications(VolumeIds=[volume])
    ec2.describe_volumes()
    ec2.detach_volume(VolumeId=volume)
    wait("volume_available", VolumeIds=[volume])
    ec2.delete_volume(VolumeId=volume)
    wait("volume_deleted", VolumeIds=[volume])


def use_snapshots():
    volume = ec2.describe_volumes()["Volumes"][0]["VolumeId"]
    made = ec2.create_snapshot(VolumeId=volume, TagSpecifications=named("nightly", "snapshot"))
    wait("snapshot_completed", SnapshotIds=[made["SnapshotId"]])
    copy = ec2.copy_snapshot(SourceRegion=REGION, SourceSnapshotId=made["SnapshotId"])
    root = {"DeviceName": "/dev/xvda", "Ebs": {"SnapshotId": copy["SnapshotId"]}}
    ec2.register_image(Name="mine", RootDeviceName="/dev/xvda", BlockDeviceMappings=[root])
    [mine] = ec2.describe_images(Owners=["self"])["Images"]
    ec2.deregister_image(ImageId=mine["ImageId"])
    ec2.delete_snapshot(SnapshotId=made["SnapshotId"])


def use_key_pairs():
    ec2.create_key_pair(KeyName="made", TagSpecifications=named("made", "key-pair"))
    ec2.import_key_pair(KeyName="brought", PublicKeyMaterial=b"ssh-ed25519 AAAA me")
    ec2.describe_key_pairs(IncludePublicKey=True)
    ec2.delete_key_pair(KeyName="made")


def use_power(web):
    ec2.reboot_instances(InstanceIds=[web])
    ec2.stop_instances(InstanceIds=[web])
    wait("instance_stopped", InstanceIds=[web])
    ec2.modify_instance_attribute(InstanceId=web, InstanceType={"Value": "c5.large"})
    ec2.start_instances(InstanceIds=[web])
    wait("instance_running", InstanceIds=[web])


def use_spot():
    options = {"SpotInstanceType": "persistent", "InstanceInterruptionBehavior": "stop"}
    instance = launch(
        InstanceMarketOptions={"MarketType": "spot", "SpotOptions": {"MaxPrice": "1", **options}},
        TagSpecifications=named("batch", "spot-instances-request"),
    )
    request = {"SpotInstanceRequestIds": [instance["SpotInstanceRequestId"]]}
    wait("spot_instance_request_fulfilled", **request)
    ec2.cancel_spot_instance_requests(**request)
    return instance["InstanceId"]


sts = client("sts", key, secret)
seen["account"] = sts.get_caller_identity()["Account"]
seen["wrongSecret"] = refusal(client("sts", key, "wrong").get_caller_identity)
given = sts.assume_role(RoleArn=role, RoleSessionName="boto3")["Credentials"]
ec2 = client("ec2", given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"])

image, subnet, group = read_catalogue()
seen["web"], seen["repeat"] = launch_web(), launch_web()
for use in (use_attributes, use_network, use_volume, use_power):
    use(seen["web"])
use_snapshots()
use_key_pairs()
instances = [seen["web"], use_spot()]
ec2.terminate_instances(InstanceIds=instances)
wait("instance_terminated", InstanceIds=instances)
print(json.dumps({"checked": sorted(checked), "faults": sorted(faults), **seen}))
