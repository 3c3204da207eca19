package aws

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// No one file describes a key. list-access-keys has its id but no account, the credential report its account and
// last use but no id, and the authorization details its user's policies. Aliases tie the three together, and a
// folder named for the account keeps apart the users that share a name.

const accountDigits = 12

// accountOf returns the account id that the nearest such folder in a path is named for. Twelve digits that read
// as a date and time are taken for one.
func accountOf(file string) string {
	for _, folder := range slices.Backward(strings.Split(path.Dir(file), "/")) {
		_, err := time.Parse("200601021504", folder)
		if dated := err == nil && strings.HasPrefix(folder, "20"); !dated && len(folder) == accountDigits && strings.Trim(folder, "0123456789") == "" {
			return folder
		}
	}
	return ""
}

// userAlias is carried by all of a user's keys. With no account it is carried only by keys whose account is unknown.
func userAlias(account, user string) string { return "iam-user:" + account + "/" + user }

// keyAlias names a key as the credential report can: by its user and the second of its creation.
func keyAlias(account, user string, created time.Time) string {
	return "access-key:" + strings.TrimPrefix(account+"/"+user, "/") + "@" + created.Format(time.RFC3339)
}

func newKey(account, user string, active bool) model.Token {
	t := model.Token{
		Ref: model.Ref{Provider: Name, Type: model.TypeKey}, Name: user, Owner: user, Org: account, Expires: model.At(time.Time{}),
		Aliases: []string{"user:" + user, userAlias(account, user)}, State: model.Revoked,
	}
	if account != "" {
		t.Aliases = append(t.Aliases, "user:"+account+"/"+user)
	}
	if active {
		t.State = model.Live
	}
	return t
}

var keysFormat = ingest.Format{
	Name: "aws-access-keys", Class: model.ClassInventory, Envelopes: []string{"AccessKeyMetadata"},
	Columns: record.NewColumns("UserName", "AccessKeyId", "Status", "CreateDate"),
	Detect:  func(rec record.Value) bool { return rec.Has("AccessKeyId", "Status", "CreateDate") },
	Open: func(source ingest.Source) ingest.RecordReader {
		account := accountOf(source.Path)
		return func(rec record.Value, out *ingest.Output) error { return readKey(rec, account, out) }
	},
}

func readKey(rec record.Value, account string, out *ingest.Output) error {
	user, status := cmp.Or(rec.Get("UserName").Text(), rootUser), strings.ToLower(rec.Get("Status").Text())
	t := newKey(account, user, status == "active")
	if t.ID = rec.Get("AccessKeyId").Text(); t.ID == "" {
		return errors.New("a key needs AccessKeyId")
	}
	switch status {
	case "active", "inactive":
	case "expired":
		t.State = model.Expired
	default:
		t.State = ""
		out.Problem("Status", fmt.Errorf("%s is neither Active nor Inactive", record.Quote(status)))
	}
	t.Aliases = append(t.Aliases, "access-key-id:"+t.ID)
	if t.Created = out.Time("CreateDate", rec.Get("CreateDate")); !t.Created.IsZero() {
		t.Aliases = append(t.Aliases, keyAlias("", user, t.Created), keyAlias(account, user, t.Created))
	}
	// One reply lists one user's keys, so it says nothing of another's.
	out.Token(model.Listing{Provider: Name, Org: account, Kind: "access-keys/" + user, Unscoped: account == ""}, t)
	return nil
}

var keyInName = regexp.MustCompile(`AKIA[0-9A-Za-z]+`)

// lastUsedFormat reads get-access-key-last-used. The reply does not repeat the key's id, so it is taken from the
// file's name; without one, the reply counts only for a user with a single key.
var lastUsedFormat = ingest.Format{
	Name: "aws-key-last-used", Class: model.ClassInventory,
	Detect: func(rec record.Value) bool { return rec.Get("AccessKeyLastUsed").IsObject() },
	Open: func(source ingest.Source) ingest.RecordReader {
		account, keyID := accountOf(source.Path), keyInName.FindString(path.Base(source.Path))
		return func(rec record.Value, out *ingest.Output) error {
			alias := userAlias(account, cmp.Or(rec.Get("UserName").Text(), rootUser))
			if id := cmp.Or(rec.Get("AccessKeyId").Text(), keyID); id != "" {
				alias = "access-key-id:" + id
			}
			out.Incomplete()
			out.Token(model.Listing{Provider: Name, Org: account, Kind: "key-last-used"}, model.Token{
				Ref: model.Ref{Provider: Name}, Org: account, Supplement: model.ForOne, Aliases: []string{alias},
				LastUsed: lastUsed(rec.Get("AccessKeyLastUsed"), out), LastService: lastService(rec.Get("AccessKeyLastUsed", "ServiceName")),
			})
			return nil
		}
	},
}

// lastUsed reads AccessKeyLastUsed or RoleLastUsed, which has no date for what was never used.
func lastUsed(use record.Value, out *ingest.Output) model.Moment {
	if use.IsObject() && !use.Has("LastUsedDate") {
		return model.At(time.Time{})
	}
	return out.Moment("LastUsedDate", use.Get("LastUsedDate"))
}

// lastService gives the IAM prefix of the service that a key last used.
func lastService(name record.Value) string {
	if notApplicable(name) {
		return ""
	}
	service, _, _ := strings.Cut(strings.ToLower(name.Text()), ".")
	return cmp.Or(prefixes[service], service)
}

var reportColumns = record.NewColumns("user", "arn",
	"access_key_1_active", "access_key_1_last_rotated", "access_key_1_last_used_date", "access_key_1_last_used_service",
	"access_key_2_active", "access_key_2_last_rotated", "access_key_2_last_used_date", "access_key_2_last_used_service")

func isReportRow(rec record.Value) bool {
	return rec.Has("user", "arn", "access_key_1_active", "access_key_1_last_rotated")
}

// reportFormat reads the credential report, as CSV or still inside the reply of get-credential-report.
var reportFormat = ingest.Format{
	Name: "aws-credential-report", Class: model.ClassInventory, Columns: reportColumns,
	Detect: func(rec record.Value) bool { return isReportRow(rec) || rec.Has("Content", "ReportFormat") },
	Open: func(source ingest.Source) ingest.RecordReader {
		folder := accountOf(source.Path)
		return func(rec record.Value, out *ingest.Output) error {
			if rec.Has("Content") {
				return readReportReply(rec, folder, out)
			}
			return readReportRow(rec, folder, out)
		}
	},
}

func readReportReply(rec record.Value, folder string, out *ingest.Output) error {
	content, err := base64.StdEncoding.DecodeString(rec.Get("Content").Text())
	if err != nil {
		return fmt.Errorf("the report's Content is not base64: %w", err)
	}
	rows := record.NewCSVRows(bytes.NewReader(content), ',')
	header, _ := rows.Next()
	if !isReportRow(record.Header(header.Cells, reportColumns)) {
		return errors.New("the report's Content lacks the columns of a credential report")
	}
	table, err := record.NewTable(rows, header.Cells, reportColumns)
	if err != nil {
		return err
	}
	table.Keep()
	out.Taken(model.Taken{Time: out.Time("GeneratedTime", rec.Get("GeneratedTime")), Precision: model.Exact})
	for row, ok := table.Next(); ok; row, ok = table.Next() {
		if row.Err == nil {
			row.Err = readReportRow(row.Value, folder, out)
		}
		if row.Err != nil {
			out.Incomplete()
			out.Problem(fmt.Sprintf("line %d of Content", row.Line), row.Err)
		}
	}
	return nil
}

func readReportRow(rec record.Value, folder string, out *ingest.Output) error {
	user, account := rec.Get("user").Text(), arnPart(rec.Get("arn").Text(), arnAccount)
	if user == "" || account == "" {
		return errors.New("a row needs user and arn")
	}
	if folder != account {
		folder = ""
	}
	var keys []model.Token
	for _, slot := range []string{"access_key_1_", "access_key_2_"} {
		active, rotated, used := rec.Get(slot+"active").True(), rec.Get(slot+"last_rotated"), rec.Get(slot+"last_used_date")
		if rotated.Blank() || notApplicable(rotated) {
			if active {
				return fmt.Errorf("%sactive is true, but %[1]slast_rotated is not a time", slot)
			}
			continue
		}
		t := newKey(account, user, active)
		var err error
		if t.Created, err = rotated.Time(); err != nil {
			return fmt.Errorf("%slast_rotated: %w", slot, err)
		}
		if t.Alias, t.LastUsed = keyAlias(folder, user, t.Created), model.At(time.Time{}); !notApplicable(used) {
			t.LastUsed, t.LastService = out.Moment(slot+"last_used_date", used), lastService(rec.Get(slot+"last_used_service"))
		}
		keys = append(keys, t)
	}
	// Two keys made in one second cannot be told apart in a key listing, and must not be merged.
	if len(keys) == 2 && keys[0].Alias == keys[1].Alias {
		keys[0].Alias, keys[1].Alias = keys[0].Alias+"#1", keys[1].Alias+"#2"
	}
	for _, t := range keys {
		out.Token(model.Listing{Provider: Name, Org: account, Kind: "credential-report"}, t)
	}
	return nil
}

func notApplicable(cell record.Value) bool { return strings.EqualFold(cell.Text(), "N/A") }
