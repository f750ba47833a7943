"""Takes a VM and a container through their lives with proxmoxer, and prints what it saw."""

import json
import sys
import time
from urllib.parse import quote

from proxmoxer import ProxmoxAPI, ResourceException

port, login, ostemplate, public_key = sys.argv[1:]
api = ProxmoxAPI("127.0.0.1", port=int(port), verify_ssl=False, timeout=60, **json.loads(login))


def wait(upid):
    task = api.nodes(upid.split(":")[1]).tasks(upid)
    while (status := task.status.get())["status"] == "running":
        time.sleep(0.01)
    assert status["exitstatus"] == "OK", status


vmid = api.cluster.nextid.get()
wait(api.nodes("pve1").qemu(9000).clone.post(newid=vmid, name="web", target="pve2"))
vm = api.nodes("pve2").qemu(vmid)
wait(vm.config.post(tags="b;a", ipconfig0="ip=192.0.2.50/24", sshkeys=quote(public_key, safe="")))
wait(vm.resize.put(disk="scsi0", size="+8G"))
wait(vm.status.start.post())

ctid = api.cluster.nextid.get()
node = api.nodes("pve3")
net0 = "name=eth0,bridge=vmbr0,ip=dhcp"
wait(node.lxc.post(vmid=ctid, ostemplate=ostemplate, rootfs="local-lvm:4", net0=net0))
wait(node.lxc(ctid).status.start.post())

seen = {
    "config": vm.config.get(),
    "vm": vm.agent("network-get-interfaces").get()["result"][2]["ip-addresses"][0]["ip-address"],
    "container": node.lxc(ctid).interfaces.get()[-1]["inet"],
}
wait(vm.status.stop.post())
wait(vm.delete(purge=1))
wait(node.lxc(ctid).delete(force=1))
try:
    vm.config.get()
except ResourceException as error:
    seen["afterwards"] = str(error)
print(json.dumps(seen))
