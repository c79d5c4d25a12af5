"""Both hosts of a fleet are patched by the playbook, under a sandbox that is in use."""
import json

from tests.lab.hosts import Host, wait_for
from tests.lab.test_deploy import Fleet

SERVE = "mkdir /www; echo page >/www/index.html; httpd -p 127.0.0.1:80 -h /www"
COUNT = "i=0; until [ -e /enough ]; do i=$((i + 1)); echo $i; sleep 1; done; echo end $i"


def test_a_client_and_a_preview_go_on_through_a_restart_and_the_patching_of_both_hosts(lab):
    with Host(lab, "alpha") as alpha, Host(lab, "beta") as beta, Host(lab, "gamma") as gamma:
        fleet = Fleet(lab, alpha, beta)
        fleet.groups |= {"nodes": [beta, gamma], "edges": [alpha]}
        for host in (alpha, beta, gamma):
            host.await_ssh()
        fleet.play("site.yml")
        fleet.refit("sandbox create work --memory 128M --disk 64M")
        fleet.inside(f"sh -c '{SERVE}'")
        wait_for(lambda: json.loads(fleet.refit("edge list --json"))["edges"][0]["nodes"] == 2, "the nodes to dial the edge")

        url = fleet.refit("sandbox expose work 80 --public --ttl 4h")
        visit = f"""python3 -c 'import ssl, sys, http.client as h, urllib.parse as u
a = u.urlsplit(sys.argv[1]); c = h.HTTPSConnection("127.0.0.1", a.port, context=ssl._create_unverified_context())
c.request("GET", "/", headers={{"Host": a.netloc}}); print(c.getresponse().read().decode())' {url}"""
        alpha.sh("cat >/root/count", input=f"exec refit sandbox exec work -- sh -c '{COUNT}' >/root/counted </dev/null")
        alpha.sh("systemd-run --unit counter --remain-after-exit --setenv HOME=/root sh /root/count")
        wait_for(lambda: alpha.sh("cat /root/counted", check=False), "the counter")

        alpha.sh("systemctl restart refit-coordinator")
        assert alpha.sh(visit) == "page"
        boots = [host.sh("cat /proc/sys/kernel/random/boot_id") for host in (beta, gamma)]
        fleet.play("patch-hosts.yml")
        assert not {host.sh("cat /proc/sys/kernel/random/boot_id") for host in (beta, gamma)} & set(boots)
        assert alpha.sh(visit) == "page" and "Could n" not in fleet.output

        fleet.inside("touch /enough")
        wait_for(lambda: "end" in alpha.sh("cat /root/counted"), "the counter's end")
        *lines, last = alpha.sh("cat /root/counted").splitlines()
        assert lines == [str(number) for number in range(1, int(last.split()[1]) + 1)]
