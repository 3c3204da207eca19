package config

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopedrift/scopedrift/internal/model"
)

// DefaultOverlap is as long as GitHub holds back the events of a paused stream.
const DefaultOverlap = 7 * model.Day

// Source is a place outside the workspace to read from. It never holds a secret, only where to find one.
type Source struct {
	Path     string          `yaml:"path" doc:"A folder, file or glob, absolute or relative to the workspace, or s3://BUCKET/PREFIX."`
	Region   string          `yaml:"region" doc:"For S3: the bucket's region. The default is that of the AWS settings."`
	Profile  string          `yaml:"profile" doc:"For S3: the AWS profile to sign in with."`
	Endpoint string          `yaml:"endpoint" doc:"For S3: the web address of a compatible server, in place of AWS."`
	Trino    *Trino          `yaml:"trino" doc:"A table of events to read through Trino, in place of a path."`
	Overlap  *model.Duration `yaml:"overlap" doc:"For S3 and Trino: how far behind its newest day a source is looked at again for late events. Default 7d."`
}

// Trino is a table that holds one log.
type Trino struct {
	URL         string `yaml:"url,required" doc:"The web address of the coordinator."`
	User        string `yaml:"user" doc:"The user to run queries as, scopedrift by default."`
	PasswordEnv string `yaml:"password_env" doc:"The environment variable that holds the user's password."`
	TokenEnv    string `yaml:"token_env" doc:"The environment variable that holds an access token, in place of a password."`
	Table       string `yaml:"table,required" doc:"The table or view, as CATALOG.SCHEMA.TABLE."`
	Format      string `yaml:"format,required" enum:"github,cloudtrail,neutral" doc:"The log that it holds."`
	Column      string `yaml:"column,required" doc:"The column that holds each record as JSON text."`
	Day         string `yaml:"day,required" doc:"The partition column that holds each row's day, as a date or as text that starts with the year."`
}

var (
	urlScheme  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
)

// UnmarshalShort implements yamldoc.Short.
func (s *Source) UnmarshalShort(text string) error {
	s.Path = strings.TrimSpace(text)
	return nil
}

// Bucket returns an s3:// source's bucket, and its prefix as a folder: empty, or ending in a slash.
func (s *Source) Bucket() (bucket, prefix string, ok bool) {
	rest, ok := strings.CutPrefix(s.Path, "s3://")
	if bucket, prefix, _ = strings.Cut(rest, "/"); prefix != "" {
		prefix = strings.TrimSuffix(prefix, "/") + "/"
	}
	return bucket, prefix, ok
}

// Local reports whether the source is on this machine.
func (s *Source) Local() bool { return s.Trino == nil && !urlScheme.MatchString(s.Path) }

// Lateness is Overlap or its default.
func (s *Source) Lateness() time.Duration {
	if s.Overlap == nil {
		return DefaultOverlap
	}
	return s.Overlap.Duration
}

// Root returns where a local source's files are, and the glob below that place if it has one. A path that
// exists is no glob, whatever brackets its name holds.
func (s *Source) Root(workspace string) (root, glob string) {
	locate := func(path string) string {
		if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
			if home, err := os.UserHomeDir(); err == nil {
				return filepath.Join(home, rest)
			}
		}
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(workspace, path)
	}
	if _, err := os.Stat(locate(s.Path)); err == nil || !strings.ContainsAny(s.Path, "*?[{") {
		return locate(s.Path), ""
	}
	root, glob = doublestar.SplitPattern(strings.TrimSuffix(filepath.ToSlash(s.Path), "/"))
	return locate(root), glob
}

// Validate implements yamldoc.Validator. It never repeats an address, which may hold a password.
func (s *Source) Validate() error {
	bucket, prefix, isS3 := s.Bucket()
	switch {
	case (s.Path == "") == (s.Trino == nil):
		return errors.New("a source needs either path or trino")
	case !isS3 && s.Region+s.Profile+s.Endpoint != "":
		return errors.New("region, profile and endpoint are for an s3:// path")
	case s.Local() && s.Overlap != nil:
		return errors.New("overlap is for S3 and Trino: a folder is listed whole on every run")
	case s.Overlap != nil && s.Overlap.Duration < model.Day:
		return errors.New("overlap must be at least 1d (m means minutes)")
	case s.Trino != nil || s.Local():
		return nil
	case !isS3:
		return errors.New("the only kind of address that a source takes is s3://BUCKET/PREFIX")
	case !bucketName.MatchString(bucket) || strings.ContainsAny(prefix, "*?"):
		return errors.New("write s3://BUCKET/PREFIX with no key, wildcard or query: region, profile and endpoint have settings of their own")
	case s.Endpoint != "":
		_, err := serverAddress("endpoint", s.Endpoint)
		return err
	}
	return nil
}

// Validate implements yamldoc.Validator.
func (t *Trino) Validate() error {
	address, err := serverAddress("url", t.URL)
	if err != nil {
		return err
	}
	switch parts := strings.Split(t.Table, "."); {
	case len(parts) != 3 || slices.Contains(parts, ""):
		return errors.New("write table as CATALOG.SCHEMA.TABLE, without quotes around the parts")
	case t.PasswordEnv != "" && t.TokenEnv != "":
		return errors.New("give password_env or token_env, not both")
	case t.PasswordEnv+t.TokenEnv != "" && address.Scheme != "https":
		return errors.New("url must be https to sign in with a password or token")
	}
	var faults []error
	check := collectorCheck{"trino", &faults}
	check.variable("password_env", t.PasswordEnv)
	check.variable("token_env", t.TokenEnv)
	return errors.Join(faults...)
}

func serverAddress(key, address string) (*url.URL, error) {
	switch u, err := url.Parse(address); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New(key + " takes a web address such as https://lake.example.com:8443")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New(key + " takes no user, password, query or fragment: secrets go in environment variables")
	default:
		return u, nil
	}
}
