package httpapi

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/recent"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	resultBytes          = 96 // about the size of one in JSON
)

func publishOne(c *call) error {
	draft, err := wire.ParseDraftOptions(c.QueryString())
	if err != nil {
		return err
	}
	body, err := readBody(c, int64(c.Config.Load().Limits.BatchBytes), "limits.batch_bytes")
	if err == nil {
		draft.Data, draft.Binary, err = body.data()
	}
	if bodiless := draft.Deleted && errors.Is(err, errEmptyBody); err != nil && !bodiless {
		return err
	}
	return publishToPath(c, draft)
}

func deleteSnapshot(c *call) error {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return err
	}
	return publishToPath(c, message.Draft{Deleted: true})
}

func publishToPath(c *call, draft message.Draft) error {
	key, err := idempotencyKey(c)
	switch {
	case err != nil:
		return err
	case key != "" && draft.Key != "":
		return fault.Errorf(fault.BadRequest, "the idempotency key is in both the header and the query; give it once")
	case key != "":
		draft.Key = key
	}
	draft.Subject = pathName(c)
	results, err := publish(c, []message.Draft{draft})
	if err != nil {
		return fault.WithoutIndex(err)
	}
	answerText(c, http.StatusOK, wire.AppendResult(make([]byte, 0, resultBytes), &results[0]))
	return nil
}

func publishBatch(c *call) error {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return err
	}
	key, err := idempotencyKey(c)
	if err != nil {
		return err
	}
	body, err := readBody(c, int64(c.Config.Load().Limits.BatchBytes), "limits.batch_bytes")
	if err != nil {
		return err
	}
	text, err := body.text(`"data_base64"`)
	if err != nil {
		return err
	}
	drafts, err := wire.ParseBatch(text)
	if err != nil {
		return err
	}
	if key != "" {
		wire.KeyBatch(drafts, key)
	}

	results, err := publish(c, drafts)
	if err != nil {
		return err
	}
	answerLong(c, wire.AppendResults(make([]byte, 0, resultBytes*len(results)), results))
	return nil
}

func publish(c *call, drafts []message.Draft) ([]message.Result, error) {
	results, err := c.Publish(c.Request().Context(), c.caller, &c.share, drafts)
	if err != nil {
		c.subjects = recent.Publishing(drafts, err).Subjects
	}
	return results, err
}

func idempotencyKey(c echo.Context) (string, error) {
	key := c.Request().Header.Get(headerIdempotencyKey)
	return key, wire.CheckKey(key)
}
