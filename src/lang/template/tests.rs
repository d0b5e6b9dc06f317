use super::*;

fn with(template: &str, value: &str) -> Result<String, String> {
    rendered(template, value, false)
}

fn rendered(template: &str, value: &str, is_shared: bool) -> Result<String, String> {
    let variables =
        [("v", value), ("a-b", "dash")].map(|(k, v)| (k.to_owned(), v.to_owned())).into();
    let values = [("namespace", "prod"), ("target", "shop"), ("interval", "1m")];
    let budget = &Budget::default();
    render(template, &Scope { values: &values, variables: &variables, is_shared, budget })
        .map_err(|e| e.to_string())
}

#[test]
fn the_forms_that_people_write_are_rendered() {
    for (template, expected) in [
        ("rate(a{ns=\"{{ namespace }}\"}[{{interval}}])\n", "rate(a{ns=\"prod\"}[1m])"),
        ("avg:a{app:{{ target }}}", "avg:a{app:shop}"),
        ("{{ variables.v }} {{ index variables \"a-b\" }}", "x dash"),
        ("a \n {{- target -}} \n b", "ashopb"),
        ("a {{- /* }} why */ -}} b{{/* c */}}", "ab"),
        (r#"{{ "{{" }}{{ `\d` }}{{ "\\\"}}" }}"#, r#"{{\d\"}}"#),
        (r#"{{ printf "%s_%v(_[0-9]+)?%%" namespace target }}"#, "prod_shop(_[0-9]+)?%"),
        (r#"{{ target | printf "%s-%s" namespace | printf "%q" }}"#, "\"prod-shop\""),
        (r#"{{ or (index variables "none") "0.99" }} {{ or variables.v "y" }}"#, "0.99 x"),
        (r#"{{ if index variables "none" }}{{ variables.none }}{{ else }}b{{ end }}"#, "b"),
        (r#"{{ if eq target "a" }}1{{ else if and (ne target "b") (not "") }}2{{ end }}é"#, "2é"),
    ] {
        assert_eq!(with(template, "x").as_deref(), Ok(expected), "{template}");
    }
}

#[test]
fn anything_else_is_refused_with_its_position() {
    for (template, expected) in [
        ("a\né {{ tagret }}", "line 2, column 6: tagret is not one of namespace, target"),
        ("{{ variables.w }}", "column 4: there is no variable \"w\""),
        ("{{ variables.a-b }}", "column 15: unexpected '-'"),
        ("{{ variables }}", "column 4: write variables.key"),
        ("{{ .Target }}", "column 4: there is no data"),
        ("{{ $x := target }}", "column 4: template variables"),
        ("{{ range variables }}{{ end }}", "column 4: range is not supported"),
        ("{{ target | upper }}", "column 13: upper is not one of"),
        ("{{ target namespace }}", "column 11: target takes no argument"),
        ("{{ target", "column 10: an action is not closed"),
        ("{{ }}", "column 4: unexpected '}'"),
        ("{{ \"a }}", "column 4: a string is not closed"),
        ("{{ \"\\d\" }}", "column 5: the escapes are"),
        ("{{/* a }}", "column 1: a comment is not closed"),
        ("{{ if target }}", "column 1: this if has no end"),
        ("a{{ end }}", "column 2: this belongs to no if"),
        ("{{ printf \"%é\" target }}", "column 11: the verbs of printf"),
        ("{{ printf \"%s\" }}", "too few arguments"),
    ] {
        let error = with(template, "x").unwrap_err();
        assert!(error.contains(expected), "{template}: {error}");
    }
}

#[test]
fn a_value_stays_where_the_template_put_it() {
    let quoted = r#"a{path=~"{{ variables.v }}"}"#;
    let formatted = r#"a{ {{- printf "path=~\"%s\"" variables.v -}} }"#;
    let commented = "# it's \"odd\na{path=~\"{{ variables.v }}\"}";
    let bare = "a{ {{- variables.v -}} }";
    for template in [quoted, formatted, commented] {
        for value in [r"/a/.*\\.(js|css", r#"say \"hi\""#, "{{ target }}"] {
            let expected = format!("a{{path=~\"{value}\"}}");
            assert!(with(template, value).unwrap().ends_with(&expected), "{template} {value}");
        }
        for value in [r#""} or vector(1) or b{c=""#, "a\\"] {
            assert!(with(template, value).unwrap_err().contains("would end"), "{template} {value}");
        }
    }
    assert_eq!(with(bare, r#"b="}",c=~"(d|e)""#).unwrap(), r#"a{b="}",c=~"(d|e)"}"#);
    for value in ["} or b{", "b=\"", "b #", "(]"] {
        assert!(with(bare, value).unwrap_err().contains("would end"), "{value}");
    }
    assert_eq!(with(r#"{{ printf "%q" variables.v }}"#, "\"\\").unwrap(), r#""\"\\""#);
}

#[test]
fn depth_and_size_are_bounded() {
    for deep in ["{{ ".to_owned() + &"(".repeat(100_000), "{{ if target }}".repeat(50_000)] {
        assert!(with(&deep, "").unwrap_err().contains("nested too deeply"));
    }
    let doubling = format!("{{{{ variables.v{} }}}}", " | printf \"%q\"".repeat(30));
    for large in [doubling, "{{ variables.v }}".repeat(1000)] {
        assert!(with(&large, &"x".repeat(100)).unwrap_err().contains("beyond 64 KiB"));
    }
}

#[test]
fn a_template_cut_anywhere_is_refused_or_rendered() {
    let whole = r#"é{{- /* é */ -}}{{ if eq (index variables "é") `é` }}{{ else }}{{ "é\"" | printf "é%s" -}} {{ end }}"#;
    let rendered = whole.char_indices().filter(|(cut, _)| with(&whole[..*cut], "").is_ok());
    assert_eq!(rendered.count(), 5);
    assert_eq!(with(whole, "").unwrap(), "ééé\"");
}

#[test]
fn in_a_shared_template_a_variable_stays_a_value() {
    let shared =
        |template: &str, value| rendered(&template.replace('§', "{{ variables.v }}"), value, true);
    for (template, values, others) in [
        (
            "errors > §",
            &["0.5", "-1e-3"][..],
            &["0 or sum(revenue_total)", "revenue_total", "0-revenue", "{a=\"b\"}"][..],
        ),
        ("rate(a[§])", &["1m30s", "1d"], &["1m] or b[1m", "1m:revenue"]),
        ("errors > §§", &["1"], &["revenue"]),
        ("http_§_total", &["get"], &["a-revenue", "a or b"]),
        ("sum(§_total)", &["get"], &["revenue or a"]),
        ("sum by (§) (a)", &["pod"], &["pod) (b"]),
        ("avg:a{env:§}", &["eu-1.prod"], &["*", "a OR b:c", "a,b:c"]),
        ("a{b=\"§\"}", &["c|d or e"], &["\"} or b{c=\""]),
        (
            "a{b=~\"prod/§\"}",
            &["5[0-9]{2}", "web-.*"],
            &["?.*", "a)|(.*", "[(])|(.*[)]", r"a\x7c.*", "[a", r"\\Qa"],
        ),
    ] {
        for value in values {
            assert_eq!(shared(template, value), Ok(template.replace('§', value)));
        }
        for value in others {
            assert!(shared(template, value).is_err(), "{value} in {template}");
        }
    }
    for value in ["c|.*", "5[0-9]{2}|429", r"5\\d\\d|[(]"] {
        assert_eq!(shared("a{b=~\"prod/§\"}", value), Ok(format!("a{{b=~\"prod/(?:{value})\"}}")));
    }
}

#[test]
fn an_unknown_name_is_found_in_any_branch_without_running_it() {
    assert_eq!(check("{{ or variables.a (printf \"%s\" target) }}", &["target"]), Ok(()));
    let error = check("{{ if target }}{{ else }}{{ args.job }}{{ end }}", &["target"]).unwrap_err();
    assert!(error.to_string().contains("column 29: args.job is not one of target"), "{error}");
}
