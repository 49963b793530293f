package entry

import (
	"reflect"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

func TestEverySettingOfAConsumerIsStored(t *testing.T) {
	var want consume.Settings
	fill(reflect.ValueOf(&want).Elem())
	want.Priority, want.WhenFull = message.High, consume.Drop
	r := record.Reader{Rest: AppendSettings(nil, want)}
	if got := ReadSettings(&r); !reflect.DeepEqual(got, want) || r.Damaged {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// fill gives each field a value that is not zero.
func fill(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case v.Kind() == reflect.String:
		v.SetString("/a")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	default:
		v.SetBool(true)
	}
}
