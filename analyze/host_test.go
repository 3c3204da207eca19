package analyze_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/analyze"
)

func TestInternalHostsAreKnownInEverySpelling(t *testing.T) {
	for kind, hosts := range map[string]string{
		"loopback": `127.0.0.1 127.0.0.1:8080 127.0.0.1. 127.1 127.0.1 2130706433 0x7f000001 0X7F.1 0177.0.0.01 017700000001 0 0.0.0.0 0x
			[::1] [::1]:443 [::] [0:0:0:0:0:ffff:7f00:1] [::ffff:127.0.0.1]:80 [::127.0.0.1] [64:ff9b::7f00:1] [2002:7f00:1::]
			localhost LocalHost.:3000 app.localhost １２７。０。０。１ ⓛocalhost 127.0.0.1.nip.io app-127-0-0-1.sslip.io 7f000001.nip.io`,
		"private":    `10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 0xc0a80101 100.64.0.1 [fc00::1] [fec0::1] redis:6379 my_service db.internal printer.local a.b.svc`,
		"link-local": `169.254.1.1 169.254.257 [fe80::1] [fe80::1%eth0]:80`,
		"metadata": `169.254.169.254 2852039166 0xa9.0xfe.0xa9.0xfe 0251.0376.0251.0376 169.254.43518 [::ffff:a9fe:a9fe] [fd00:ec2::254]
			100.100.100.200 168.63.129.16 metadata METADATA.google.internal. 169.254.169.254.nip.io`,
		"": `hooks.acme.example 192.0.2.10 172.32.0.1 172.15.0.1 100.128.0.1 [2001:db8::1] [::ffff:192.0.2.10] 127.0.0.1.acme.example
			localhost.acme.example notlocalhost.example internal.acme.example 192.0.2.10.nip.io 127.0.0.256 1.2.3.4.5`,
	} {
		for host := range strings.FieldsSeq(hosts) {
			if got := analyze.ParseHost("http://" + host).Internal(); got != kind {
				t.Errorf("%s is %q, want %q", host, got, kind)
			}
		}
	}
}

func TestEverySpellingOfAnAddressHasOneName(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		value, parts := random.Uint32(), make([]string, 1+random.IntN(4))
		for i := range parts {
			n := value >> (24 - 8*i) & 0xff
			if i == len(parts)-1 {
				n = value << (8 * i) >> (8 * i)
			}
			parts[i] = fmt.Sprintf([]string{"%d", "0x%x", "0X%X", "0%o", "000%o"}[random.IntN(5)], n)
		}
		spelling := strings.Join(parts, ".") + []string{"", ".", ":8080"}[random.IntN(3)]
		want := fmt.Sprintf("%d.%d.%d.%d", value>>24, value>>16&0xff, value>>8&0xff, value&0xff)
		if got := analyze.ParseHost("http://" + spelling).Name; got != want {
			t.Fatalf("%s is read as %s, want %s", spelling, got, want)
		}
	}
}

func TestAllowedHosts(t *testing.T) {
	for _, c := range []struct {
		pattern, origin string
		want            bool
	}{
		{"Hooks.acme.example", "https://hooks.acme.example.:8443", true},
		{"hooks.acme.example", "https://hooks.acme.example.attacker.example", false},
		{"*.ci.acme.example", "https://a.b.ci.acme.example", true},
		{"*.ci.acme.example", "https://ci.acme.example", false},
		{"*.ci.acme.example", "https://xci.acme.example", false},
		{"hooks.acme.example:443", "https://hooks.acme.example", true},
		{"hooks.acme.example:443", "https://hooks.acme.example:22", false},
		{"https://hooks.acme.example/a2a", "https://hooks.acme.example", true},
		{"bücher.example", "https://xn--bcher-kva.example", true},
		{"10.0.*", "http://0x0a000001", true},
		{"10.0.*", "http://10.0.attacker.example", false},
		{"::1", "http://[0:0::1]:80", true},
		{"*", "https://anywhere.example", true},
		{"*", "http://169.254.169.254", false},
		{"*", "invalid://", false},
	} {
		if got := analyze.ParseHost(c.origin).In([]string{c.pattern}); got != c.want {
			t.Errorf("%s admits %s: %v, want %v", c.pattern, c.origin, got, c.want)
		}
	}
}
