package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	resultBytes          = 96 // about the size of one in JSON
)

func publishOne(c *call, share *admit.Share) error {
	draft, err := protocol.ParseDraftOptions(c.QueryString())
	if err != nil {
		return err
	}
	body, err := readBody(c.Request(), share, int64(c.Config.Limits.BatchBytes), "limits.batch_bytes")
	if err != nil {
		return err
	}
	if draft.Data, draft.Binary, err = body.data(); err != nil {
		return err
	}
	return publishToPath(c, draft)
}

func deleteSnapshot(c *call) error {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return err
	}
	return publishToPath(c, protocol.Draft{Deleted: true})
}

func publishToPath(c *call, draft protocol.Draft) error {
	key, err := idempotencyKey(c)
	switch {
	case err != nil:
		return err
	case key != "" && draft.Key != "":
		return protocol.Errorf(protocol.BadRequest, "the idempotency key is in both the header and the query; give it once")
	case key != "":
		draft.Key = key
	}
	draft.Subject = pathName(c)
	results, err := publish(c, []protocol.Draft{draft})
	if err != nil {
		return protocol.WithoutIndex(err)
	}
	answerText(c, http.StatusOK, results[0].AppendJSON(make([]byte, 0, resultBytes)))
	return nil
}

func publishBatch(c *call, share *admit.Share) error {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return err
	}
	key, err := idempotencyKey(c)
	if err != nil {
		return err
	}
	body, err := readBody(c.Request(), share, int64(c.Config.Limits.BatchBytes), "limits.batch_bytes")
	if err != nil {
		return err
	}
	text, err := body.text(`"data_base64"`)
	if err != nil {
		return err
	}
	drafts, err := protocol.ParseBatch(text)
	if err != nil {
		return err
	}
	if key != "" {
		protocol.KeyBatch(drafts, key)
	}

	results, err := publish(c, drafts)
	if err != nil {
		return err
	}
	answerText(c, http.StatusOK, protocol.AppendResults(make([]byte, 0, resultBytes*len(results)), results))
	return nil
}

func publish(c *call, drafts []protocol.Draft) ([]protocol.Result, error) {
	if err := c.AllowPublish(c.caller, c.from(), len(drafts)); err != nil {
		return nil, err
	}
	return c.Gateway.Publisher.Publish(c.Request().Context(), c.caller, drafts)
}

func idempotencyKey(c echo.Context) (string, error) {
	key := c.Request().Header.Get(headerIdempotencyKey)
	return key, protocol.CheckKey(key)
}
