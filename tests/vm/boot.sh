#!/bin/sh
# boot.sh KERNEL INITRD PROGRAM...: runs the programs in an emulated server that has no network.
# Its log is left beside INITRD, and shown unless they all pass. guest.h describes the machine.
set -eu

kernel=$(realpath "$1") initrd=$(realpath "$2")
shift 2
programs=$*
log=$(dirname "$initrd")/guest.log
images=$(mktemp -d "$(dirname "$initrd")/images.XXXXXX")
trap 'rm -rf "$images"' EXIT
trap 'exit 1' HUP INT TERM
cd "$images"

drives= drive_count=0
# add_drive SERIAL IMAGE_OPTIONS DEVICE_OPTIONS
add_drive() {
    truncate -s 64M "$1.img"
    drives="$drives -drive if=none,id=$1,format=raw,cache=unsafe,discard=unmap,$2"
    drives="$drives -device nvme,drive=$1,serial=$1,$3"
    drive_count=$((drive_count + 1))
}

# add_faulty_drive SERIAL read|write: the sector at 5 MiB fails.
add_faulty_drive() {
    printf '[inject-error]\nevent = "%s_aio"\niotype = "%s"\nerrno = "5"\nsector = "10240"\n' \
        "$2" "$2" >"$1.cfg"
    add_drive "$1" "file=blkdebug:$1.cfg:$1.img" bus=pcie.0
}

add_drive plain file=plain.img bus=pcie.0
add_drive node1 file=node1.img bus=slot1,logical_block_size=4096,physical_block_size=4096
add_drive slow file=slow.img,throttling.bps-read=4194304 bus=pcie.0
add_faulty_drive unreadable read
add_faulty_drive unwritable write

# Without ERMS and FSRM, the guest clears and copies memory by words and not byte by byte.
status=0
timeout --foreground -k 5 900 qemu-system-x86_64 -machine q35 -accel tcg -cpu max,-erms,-fsrm \
    -smp 2,sockets=2 -m 4G -nodefaults -nic none -display none -serial stdio -no-reboot \
    -object memory-backend-ram,id=m0,size=1G -numa node,nodeid=0,cpus=0,memdev=m0 \
    -object memory-backend-ram,id=m1,size=3G -numa node,nodeid=1,cpus=1,memdev=m1 \
    -device pxb-pcie,id=bridge,bus_nr=64,numa_node=1,bus=pcie.0 \
    -device pcie-root-port,id=slot1,bus=bridge,chassis=1 $drives \
    -kernel "$kernel" -initrd "$initrd" \
    -append "console=ttyS0 loglevel=3 panic=-1 oops=panic mitigations=off cryptomgr.notests \
hugepagesz=1G hugepages=1:1 hugepagesz=2M hugepages=0:16,1:16 nvme.poll_queues=1 \
spillway_guest=1 drive_count=$drive_count -- $programs" </dev/null >"$log" 2>&1 || status=$?

if [ $status = 0 ] && grep -q '^The guest has passed' "$log"; then
    grep -E '^(Linux|=== .* took|\[  SKIPPED \] [a-z]|The guest)' "$log" | tr -d '\r' | uniq
    exit
fi
cat "$log"
case $status in
0) echo "FAILED: a test in the guest failed, or its kernel panicked" ;;
124 | 137) echo "FAILED: the guest hung" ;;
*) echo "FAILED: QEMU ended with status $status" ;;
esac
exit 1
