/** The calls that the driver makes. The bundle takes only these from the SDK's many hundreds. */
import * as ec2 from '@aws-sdk/client-ec2';

export const COMMANDS = {
  AllocateAddress: ec2.AllocateAddressCommand,
  AssociateAddress: ec2.AssociateAddressCommand,
  AssociateIamInstanceProfile: ec2.AssociateIamInstanceProfileCommand,
  AttachVolume: ec2.AttachVolumeCommand,
  CancelSpotInstanceRequests: ec2.CancelSpotInstanceRequestsCommand,
  CopySnapshot: ec2.CopySnapshotCommand,
  CreateKeyPair: ec2.CreateKeyPairCommand,
  CreateNetworkInterface: ec2.CreateNetworkInterfaceCommand,
  CreateSnapshot: ec2.CreateSnapshotCommand,
  CreateTags: ec2.CreateTagsCommand,
  CreateVolume: ec2.CreateVolumeCommand,
  DeleteKeyPair: ec2.DeleteKeyPairCommand,
  DeleteNetworkInterface: ec2.DeleteNetworkInterfaceCommand,
  DeleteSnapshot: ec2.DeleteSnapshotCommand,
  DeleteTags: ec2.DeleteTagsCommand,
  DeleteVolume: ec2.DeleteVolumeCommand,
  DescribeAccountAttributes: ec2.DescribeAccountAttributesCommand,
  DescribeAddresses: ec2.DescribeAddressesCommand,
  DescribeAvailabilityZones: ec2.DescribeAvailabilityZonesCommand,
  DescribeIamInstanceProfileAssociations: ec2.DescribeIamInstanceProfileAssociationsCommand,
  DescribeImages: ec2.DescribeImagesCommand,
  DescribeInstanceAttribute: ec2.DescribeInstanceAttributeCommand,
  DescribeInstanceTypeOfferings: ec2.DescribeInstanceTypeOfferingsCommand,
  DescribeInstanceTypes: ec2.DescribeInstanceTypesCommand,
  DescribeInstances: ec2.DescribeInstancesCommand,
  DescribeKeyPairs: ec2.DescribeKeyPairsCommand,
  DescribeNetworkInterfaces: ec2.DescribeNetworkInterfacesCommand,
  DescribeRegions: ec2.DescribeRegionsCommand,
  DescribeSecurityGroups: ec2.DescribeSecurityGroupsCommand,
  DescribeSnapshots: ec2.DescribeSnapshotsCommand,
  DescribeSpotInstanceRequests: ec2.DescribeSpotInstanceRequestsCommand,
  DescribeSubnets: ec2.DescribeSubnetsCommand,
  DescribeTags: ec2.DescribeTagsCommand,
  DescribeVolumes: ec2.DescribeVolumesCommand,
  DescribeVolumesModifications: ec2.DescribeVolumesModificationsCommand,
  DescribeVpcs: ec2.DescribeVpcsCommand,
  DetachVolume: ec2.DetachVolumeCommand,
  DisassociateAddress: ec2.DisassociateAddressCommand,
  DisassociateIamInstanceProfile: ec2.DisassociateIamInstanceProfileCommand,
  GetConsoleOutput: ec2.GetConsoleOutputCommand,
  GetEbsEncryptionByDefault: ec2.GetEbsEncryptionByDefaultCommand,
  ImportKeyPair: ec2.ImportKeyPairCommand,
  ModifyInstanceAttribute: ec2.ModifyInstanceAttributeCommand,
  ModifyInstanceMetadataOptions: ec2.ModifyInstanceMetadataOptionsCommand,
  ModifyNetworkInterfaceAttribute: ec2.ModifyNetworkInterfaceAttributeCommand,
  ModifyVolume: ec2.ModifyVolumeCommand,
  MonitorInstances: ec2.MonitorInstancesCommand,
  RebootInstances: ec2.RebootInstancesCommand,
  RegisterImage: ec2.RegisterImageCommand,
  ReleaseAddress: ec2.ReleaseAddressCommand,
  ReplaceIamInstanceProfileAssociation: ec2.ReplaceIamInstanceProfileAssociationCommand,
  RunInstances: ec2.RunInstancesCommand,
  StartInstances: ec2.StartInstancesCommand,
  StopInstances: ec2.StopInstancesCommand,
  TerminateInstances: ec2.TerminateInstancesCommand,
  UnmonitorInstances: ec2.UnmonitorInstancesCommand,
};

export type Action = keyof typeof COMMANDS;
export type ReadAction = Extract<Action, `Describe${string}` | `Get${string}`>;
export type WriteAction = Exclude<Action, ReadAction>;

type Command<A extends Action> = InstanceType<(typeof COMMANDS)[A]>;
export type Input<A extends Action> = Command<A>['input'];
export type Output<A extends Action> = Awaited<
  ReturnType<ReturnType<Command<A>['resolveMiddleware']>>
>['output'];
