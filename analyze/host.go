package analyze

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/scopedrift/scopedrift/internal/route"
)

// Host is where a callback goes. It is judged as text, and never resolved or contacted.
type Host struct {
	// Name is in the one spelling that all spellings of it share. It is empty if the address names no host.
	Name string
	Port string

	address netip.Addr
}

// ParseHost reads a scheme, a host and a port, of which the first and last are optional.
func ParseHost(origin string) Host {
	scheme, name, found := strings.Cut(strings.ToLower(origin), "://")
	if !found {
		scheme, name = "", scheme
	}
	name, _, _ = strings.Cut(name, "/") // People paste whole addresses into a policy.
	var h Host
	// URL parsers drop tabs and line ends, and inet_aton stops at a space.
	name, _, _ = strings.Cut(strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(strings.TrimSpace(name)), " ")
	if host, port, err := net.SplitHostPort(name); err == nil {
		name, h.Port = host, strings.TrimLeft(port, "0")
	}
	h.Port = cmp.Or(h.Port, map[string]string{"http": "80", "https": "443"}[scheme])
	// This folds full-width digits and dots as clients do. Beside an error it still returns what it made of the name.
	mapped, _ := idna.Lookup.ToASCII(strings.Trim(name, "[]"))
	h.Name = strings.TrimRight(mapped, ".")
	if address, err := netip.ParseAddr(h.Name); err == nil {
		h.address = address.WithZone("").Unmap()
	} else {
		h.address = looseIPv4(h.Name)
	}
	if h.address.IsValid() {
		h.Name = h.address.String()
	}
	return h
}

// looseIPv4 reads an address as inet_aton does: up to four decimal, octal or hexadecimal numbers, of which the last
// fills the remaining bytes. netip refuses these spellings, and most HTTP clients accept them.
func looseIPv4(name string) netip.Addr {
	parts := strings.Split(name, ".")
	if len(parts) > 4 {
		return netip.Addr{}
	}
	var value uint32
	for i, part := range parts {
		base, bits, shift := 10, 8, 24-8*i
		if digits, hex := strings.CutPrefix(part, "0x"); hex {
			part, base = "0"+digits, 16
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		if i == len(parts)-1 {
			bits, shift = 32-8*i, 0
		}
		n, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return netip.Addr{}
		}
		value |= uint32(n) << shift
	}
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, value)))
}

var (
	metadataHosts = []string{
		"169.254.169.254", "169.254.170.2", "fd00:ec2::254", "100.100.100.200", "168.63.129.16", "192.0.0.192",
		"metadata", "metadata.google.internal", "metadata.goog", "metadata.tencentyun.com", "instance-data", "instance-data.ec2.internal",
	}
	loopbackDomains = []string{"localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback", "localtest.me", "lvh.me"}
	privateDomains  = []string{"internal", "local", "localdomain", "home.arpa", "svc"}
	// These services answer with the address that a name holds.
	echoedAddress = regexp.MustCompile(`(?:^|[.-])(?:(\d{1,3}(?:[.-]\d{1,3}){3})|([0-9a-f]{8}))\.(?:nip|sslip)\.io$`)

	thisNetwork, sharedSpace, siteLocal = netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fec0::/10")
	// carriers are the IPv6 ranges that hold an IPv4 address, by its first byte: compatible, translated, NAT64 and 6to4.
	carriers = map[netip.Prefix]int{
		netip.MustParsePrefix("::/96"): 12, netip.MustParsePrefix("::ffff:0:0:0/96"): 12,
		netip.MustParsePrefix("64:ff9b::/96"): 12, netip.MustParsePrefix("2002::/16"): 2,
	}
)

// Internal returns loopback, private, link-local or metadata for a host of that kind, and otherwise "".
func (h Host) Internal() string {
	under := func(domain string) bool { return h.Name == domain || strings.HasSuffix(h.Name, "."+domain) }
	switch address := h.address; {
	case h.Name == "":
		return ""
	case slices.Contains(metadataHosts, h.Name):
		return "metadata"
	case address.IsLoopback() || address.IsUnspecified() || thisNetwork.Contains(address) || slices.ContainsFunc(loopbackDomains, under):
		return "loopback"
	case address.IsLinkLocalUnicast() || address.IsLinkLocalMulticast():
		return "link-local"
	case address.IsPrivate() || sharedSpace.Contains(address) || siteLocal.Contains(address) || slices.ContainsFunc(privateDomains, under):
		return "private"
	case !address.IsValid() && !strings.Contains(h.Name, "."):
		return "private" // Only the agent's own search domains complete such a name.
	}
	for prefix, at := range carriers {
		if bytes := h.address.As16(); prefix.Contains(h.address) {
			return ParseHost(netip.AddrFrom4([4]byte(bytes[at : at+4])).String()).Internal()
		}
	}
	if match := echoedAddress.FindStringSubmatch(h.Name); match != nil {
		return ParseHost(cmp.Or(strings.ReplaceAll(match[1], "-", "."), "0x"+match[2])).Internal()
	}
	return ""
}

// In reports whether one of a policy's patterns admits the host. A pattern with no port admits any.
func (h Host) In(patterns []string) bool {
	return h.Name != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		allowed := ParseHost(pattern)
		switch {
		case allowed.Port != "" && allowed.Port != h.Port:
			return false
		case allowed.Name == "*":
			return h.Internal() == "" // Whoever allows every host means those outside.
		case strings.Trim(allowed.Name, "0123456789.*") == "" && !h.address.IsValid():
			return false // 10.0.* is no leave for 10.0.attacker.example.
		}
		return route.Glob(allowed.Name, h.Name)
	})
}
