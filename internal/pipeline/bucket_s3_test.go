//go:build s3

package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestS3OnSeaweedFS(t *testing.T) {
	weed, dir, ports := installed(t, "SCOPEDRIFT_WEED", "SeaweedFS"), t.TempDir(), freePorts(t, 8)
	must(t, os.WriteFile(filepath.Join(dir, "s3.json"), fmt.Appendf(nil,
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`, testKeyID, testKey), 0o600))
	args := []string{
		"server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1",
		"-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
		"-master.volumeSizeLimitMB=16", "-volume.max=200", "-volume.minFreeSpace=100MiB",
	}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	server := fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	client := testClient(server)
	startServer(t, dir, func() error {
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("ready")}) // An earlier try may have made it.
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String("ready"), Key: aws.String("probe"), Body: strings.NewReader("x")})
		return err
	}, weed, args...)

	testBuckets(t, server)
	t.Run("wrong key", func(t *testing.T) {
		b := newBucket(t, server)
		b.putCall("2026/11/30/10/00/a.json", end.Add(-day))
		t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-key")
		wantUnreadable(t, night(t, b.dir, end), b.path(""), "SignatureDoesNotMatch")
	})
}
