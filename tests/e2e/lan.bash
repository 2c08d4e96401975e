# shellcheck shell=bash disable=SC2016
# Makes the hosts hub, desk1, desk2 and laptop on a bridge, each with a home and a TMPDIR that no
# other sees. The script that sources this runs as the first process of its own namespaces.
mount -t tmpfs tmpfs /mnt
cp "$(command -v muster)" /mnt
ip link add lan up type bridge

declare -A anchor
number=0
for host in hub desk1 desk2 laptop; do
    unshare -nmu sh -ec 'hostname "$0"; mount -t tmpfs tmpfs /home; mkdir /home/tmp; : >"/mnt/$0"
        exec sleep infinity' "$host" &
    anchor[$host]=$!
    eventually test -e "/mnt/$host"
    ip link add "$host" up master lan type veth peer eth0 netns "${anchor[$host]}"
    nsenter -t "${anchor[$host]}" -n sh -ec "ip link set lo up; ip link set eth0 up
        ip address add 192.0.2.$((++number))/24 dev eth0"
done

# on HOST COMMAND-LINE
on() {
    nsenter -t "${anchor[$1]}" -n -m -u env -u MUSTER_HOME HOME=/home TMPDIR=/home/tmp \
        PATH=/mnt:/usr/bin:/bin bash -ec "mkdir -p ~/on-$1; cd ~/on-$1; $2" </dev/null
}
