package httpapi

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"biller/internal/pricing"
)

const tokenScheme = "token"

// huma takes these only as variables of its package.
func init() {
	huma.NewError = malformed
	huma.DefaultArrayNullable = false
	huma.ValidateStrictCasing = true
}

// newAPI has none of huma's own routes, such as its page of docs, which loads from a CDN.
func newAPI(mux *http.ServeMux, version string) huma.API {
	config := huma.DefaultConfig("biller", version)
	config.OpenAPIPath = ""
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshalWithoutNulls}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	config.RejectUnknownQueryParameters = true // a misspelled dry_run must not be carried out
	config.Info.Description = "Amounts are in Stripe's minor units. Dates are YYYY-MM-DD. Percent-encode IDs in paths."
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		tokenScheme: {Type: "http", Scheme: "bearer", Description: "From `biller token create`."},
	}
	// A percentage is kept in hundredths, and written as a number such as 12.5.
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[pricing.Percent](), reflect.TypeFor[float64]())
	return humago.New(mux, config)
}

// describe completes the description with what huma cannot see in the types, and writes it as OpenAPI 3.0, which
// more generators of clients read than 3.1.
func describe(api huma.API) ([]byte, error) {
	for name, schema := range api.OpenAPI().Components.Schemas.Map() {
		if strings.HasSuffix(name, "Request") {
			continue
		}
		schema.AdditionalProperties = nil // answers may gain fields
		for _, field := range []string{"next_charge", "next_invoice"} {
			if property := schema.Properties[field]; property != nil {
				schema.Properties[field] = orNull(property)
			}
		}
	}
	return api.OpenAPI().Downgrade()
}

func orNull(object *huma.Schema) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, Nullable: true, AllOf: []*huma.Schema{object}}
}
