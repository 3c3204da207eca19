package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
	"golang.org/x/sync/errgroup"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
)

const (
	// S3Scheme starts the path of every object.
	S3Scheme = "s3://"
	// Connections is how many requests are made to a bucket at once.
	Connections = 32

	// silence is how long a server may send nothing before a request fails.
	silence = time.Minute
	// A listing that must stop at a settled range starts with a short page, since the rest is thrown away.
	shortPage, fullPage = 50, 1000
)

// S3 is the objects below a prefix. It implements Remote.
type S3 struct {
	settings     config.Source
	name, prefix string
	bucket       *blob.Bucket
	transport    *http.Transport
}

// NewS3 sends nothing until it is listed.
func NewS3(settings config.Source) *S3 {
	name, prefix, _ := settings.Bucket()
	return &S3{settings: settings, name: name, prefix: prefix}
}

// Name implements Remote.
func (s *S3) Name() string { return s.path(s.prefix) }

func (s *S3) path(key string) string { return S3Scheme + s.name + "/" + key }

func (s *S3) key(path string) string { return strings.TrimPrefix(path, s.path("")) }

func (s *S3) connect(ctx context.Context) error {
	client := awshttp.NewBuildableClient().WithReadTimeout(silence).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost, s.transport = Connections, t
	})
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithHTTPClient(client), awsconfig.WithRegion(s.settings.Region),
		awsconfig.WithSharedConfigProfile(s.settings.Profile))
	if err != nil {
		return err
	}
	settings.Region = cmp.Or(settings.Region, "us-east-1")
	s.bucket, err = s3blob.OpenBucket(ctx, s3.NewFromConfig(settings, func(o *s3.Options) {
		// Most logs are stored without a checksum, and the client would say so of each.
		o.DisableLogOutputChecksumValidationSkipped = true
		if s.settings.Endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = aws.String(s.settings.Endpoint), true
		}
	}), s.name, nil)
	return err
}

// Close implements Remote.
func (s *S3) Close() error {
	if s.transport != nil {
		s.transport.CloseIdleConnections()
	}
	if s.bucket == nil {
		return nil
	}
	return s.bucket.Close()
}

// List implements Remote. The gaps between the ranges are listed side by side.
func (s *S3) List(ctx context.Context, skip model.PathRanges) ([]ingest.File, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	gaps := make([][]*blob.ListObject, len(skip)+1)
	group, listing := errgroup.WithContext(ctx)
	group.SetLimit(Connections)
	for i := range gaps {
		var after, before string
		if i > 0 {
			after = s.key(skip[i-1].Last)
		}
		if i < len(skip) {
			before = s.key(skip[i].First)
		}
		group.Go(func() (err error) {
			gaps[i], err = s.between(listing, after, before)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("check the bucket's region and that the AWS sign-in has s3:ListBucket: %w", err)
	}
	var files []ingest.File
	for _, object := range slices.Concat(gaps...) {
		// Consoles mark a folder with an empty object, and hidden names are left out as in a folder.
		if !strings.HasSuffix(object.Key, "/") && !strings.Contains("/"+strings.TrimPrefix(object.Key, s.prefix), "/.") {
			files = append(files, s.File(ctx, s.path(object.Key), object.Size, object.ModTime.UTC().Truncate(time.Microsecond)))
		}
	}
	return files, nil
}

// between lists the keys after one and, unless it is empty, before another. S3 lists keys in the order of their bytes.
func (s *S3) between(ctx context.Context, after, before string) ([]*blob.ListObject, error) {
	options := &blob.ListOptions{Prefix: s.prefix, BeforeList: func(as func(any) bool) error {
		var request *s3.ListObjectsV2Input
		if as(&request) && after != "" && request.ContinuationToken == nil {
			request.StartAfter = &after
		}
		return nil
	}}
	var objects []*blob.ListObject
	size := fullPage
	if before != "" {
		size = shortPage
	}
	for token := blob.FirstPageToken; len(token) > 0; size = fullPage {
		page, next, err := s.bucket.ListPage(ctx, token, size, options)
		if err != nil {
			return nil, err
		}
		for _, object := range page {
			if before != "" && object.Key >= before {
				return objects, nil
			}
			if object.Key > after {
				objects = append(objects, object)
			}
		}
		token = next
	}
	return objects, nil
}

// File implements Remote.
func (s *S3) File(ctx context.Context, path string, size int64, modified time.Time) ingest.File {
	return ingest.File{Path: path, Size: size, Modified: modified, Remote: true, Open: func() (io.ReadCloser, error) {
		object, err := s.bucket.NewReader(ctx, s.key(path), nil)
		if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
			return nil, fs.ErrNotExist
		}
		if err != nil {
			return nil, err
		}
		return object, nil
	}}
}

// datedKey matches CloudTrail's YYYY/MM/DD/FILE, GitHub's YYYY/MM/DD/HH/MM/FILE and its older YYYY/MM/HH/MM/FILE.
var datedKey = regexp.MustCompile(`/(\d{4}/\d\d)/(\d\d)/((?:\d\d/){0,2})[^/]+$`)

// Period implements Calendar.
func (s *S3) Period(path string) (stream string, end time.Time) {
	m := datedKey.FindStringSubmatch(path)
	if m == nil {
		return "", time.Time{}
	}
	layout, date, months, days := "2006/01/02", m[1]+"/"+m[2], 0, 1
	if len(m[3]) == len("MM/") {
		layout, date, months, days = "2006/01", m[1], 1, 0
	}
	start, err := time.Parse(layout, date)
	if err != nil {
		return "", time.Time{}
	}
	return strings.TrimSuffix(path, m[0]), start.AddDate(0, months, days)
}
