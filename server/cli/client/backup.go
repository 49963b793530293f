package client

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/tidegate/tidegate/internal/wire"
)

// Backup asks for one, and returns it with about how many bytes it has. The caller closes it.
func (a Admin) Backup(ctx context.Context) (backup io.ReadCloser, bytes int64, err error) {
	err = a.client.insist(ctx, func() (err error) {
		backup, bytes, err = a.beginBackup(ctx)
		return err
	})
	return backup, bytes, err
}

func (a Admin) beginBackup(ctx context.Context) (backup io.ReadCloser, bytes int64, err error) {
	at, err := a.client.Locate()
	if err != nil {
		return nil, 0, err
	}
	req, err := at.newRequest(ctx, http.MethodGet, "/v1/admin/backup", nil, nil)
	if err != nil {
		return nil, 0, err
	}
	resp, err := at.httpClient().Do(req)
	if err != nil {
		return nil, 0, networkError(at.URL, err)
	}
	if bytes, err = strconv.ParseInt(resp.Header.Get(wire.BackupBytesHeader), 10, 64); err != nil || resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		answer, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
		return nil, 0, answerError(at.URL, resp, answer)
	}
	return resp.Body, bytes, nil
}

// ResumeRetention lets retention remove what was restored from a backup.
func (a Admin) ResumeRetention(ctx context.Context) error {
	return a.client.ask(ctx, http.MethodPost, "/v1/admin/retention/resume", nil, new(struct{}))
}
