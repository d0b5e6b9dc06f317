//! The pages in Chromium, as a person uses them.

use penstock_lab::kit::keys::{ENTER, ESCAPE, TAB};
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Answer, Browser, Dashboard, Namespace, Tunnel, prometheus};
use serde_json::{Value, json};

use super::{SEE, gated, page, rules, to_gate};
use crate::daemonset::add_nodes;
use crate::install::{agent, rollout, stands};
use crate::shop::{Shop, abrupt_pods, merge};

const HOSTILE: &str = r#""><img src=x onerror=alert(1)><script>alert(2)</script>"#;

async fn act(browser: &Browser, button: &str, asks: &str, replies: &str) {
    browser.click(button).await;
    browser.sees("#confirm", asks).await;
    browser.click("#confirm-yes").await;
    browser.sees("#reply", replies).await;
}

/// No text has become markup, no script has failed, and nothing sticks out of a phone.
async fn is_sound(browser: &Browser) {
    assert_eq!(
        browser.eval("document.querySelectorAll('main img, main script, #reply img').length").await,
        0
    );
    assert_eq!(browser.complaints().await, [Value::Null; 0]);
    let background = "getComputedStyle(document.body).backgroundColor";
    browser.emulate(360, 740, "dark").await;
    assert_eq!(browser.eval("document.documentElement.scrollWidth").await, 360);
    let dark = browser.eval(background).await;
    browser.emulate(1280, 800, "light").await;
    assert_ne!(browser.eval(background).await, dark);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_canary_is_approved_undone_and_aborted_and_hostile_text_stays_text() {
    let shop = Shop::new("web-canary").await;
    let dashboard = shop.dashboard(None, &["-n", shop.name()]).await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/", dashboard.url)).await;
    browser.sees("main", "No releases yet").await;

    shop.hooks.answer("/confirm-promotion", Answer::status(403).body(HOSTILE));
    let template = json!({"provider": {"type": "prometheus", "address": prometheus::url()}, "query": format!("vector(7) # {HOSTILE}")});
    shop.apply(&json!({"apiVersion": CANARY.0, "kind": "MetricTemplate", "metadata": {"name": "seven"}, "spec": template})).await;
    let metric = json!({"name": HOSTILE, "interval": "1s", "templateRef": {"name": "seven"}, "thresholdRange": {"max": 9}});
    shop.initialize(
        abrupt_pods(),
        &[json!({"analysis": {"metrics": [metric]}}), shop.with_hooks(&["confirm-promotion"])],
    )
    .await;
    browser.sees("#rest", "shop").await;
    let mut second = abrupt_pods()["spec"]["template"].take();
    merge(&mut second, &json!({"metadata": {"annotations": {"note": HOSTILE}}}));
    second["spec"]["containers"][0]["image"] = json!("shop:v2");
    shop.patch(DEPLOYMENT, "shop", json!({"spec": {"template": second}})).await;
    browser.sees("#attention", "Needs approval").await;
    browser.sees("#attention", HOSTILE).await;
    is_sound(&browser).await;

    browser.click("#attention a").await;
    for place in ["#explanation", "#metrics figcaption", "#diff"] {
        browser.sees(place, HOSTILE).await;
    }
    browser.sees("#steps [aria-current]", "50%").await;
    browser.sees("#pods", "New revision 50% of traffic").await;
    browser.sees("#pods", "Canary shop:v2 2/2 ready").await;
    browser.sees("#diff", "- shop:v1 + shop:v2").await;
    browser.sees("#events", "New revision detected").await;
    assert_eq!(browser.eval("document.querySelector('.limit text').textContent").await, "9");
    assert_eq!(browser.text("#actions").await, "Promote Promote fully Abort Pause");
    is_sound(&browser).await;

    // By keyboard. The dialog opens on Cancel, and Escape closes it.
    let revision = browser.text("#revision").await;
    browser.eval("document.getElementById('promote').focus()").await;
    browser.press(ENTER).await;
    browser.sees("#confirm", &format!("Promote revision {revision} of canary/shop?")).await;
    browser.press(&[ESCAPE, ENTER, ENTER].concat()).await;
    assert_eq!(browser.text("#confirm, #reply").await, "");
    browser.press(&[ENTER, TAB, ENTER].concat()).await;
    browser.sees("#reply", "was promoted by one step").await;
    shop.rests_as("Succeeded").await;

    act(&browser, "#undo", "goes back to release 1", "was undone by a command").await;
    browser.sees("#status", "Undone").await;
    browser.click("#history-tab").await;
    browser.sees("#release-3", "Succeeded Live").await;
    browser.sees("#release-2", "Promote by admin").await;
    browser.sees("#release-2", "Undo by admin").await;
    assert_eq!(browser.text("#releases button").await, "");
    browser.click("#from-2").await;
    browser.click("#to-1").await;
    browser.sees("#diff", "- shop:v2 + shop:v1").await;
    assert_eq!(browser.eval("location.search").await, "?from=2&to=1");
    is_sound(&browser).await;

    // A dialog keeps the revision that it was opened on.
    shop.deploy("shop:v3").await;
    browser.sees("#status", "Needs approval").await;
    browser.click("#abort").await;
    shop.deploy("shop:v4").await;
    browser.sees("#head", "shop:v4").await;
    browser.click("#confirm-yes").await;
    browser.sees("#reply", "The operator refused to abort canary/shop: the revision is now").await;
    act(&browser, "#abort", "It is rolled back", "was aborted").await;
    shop.rests_as("Failed").await;
    browser.sees("#actions", "Retry").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_list_keeps_its_filters_focus_and_scroll_through_changes_and_a_lost_connection() {
    let shop = Shop::serving("rollout", "web-list").await;
    for number in 0..30 {
        let mut idle = rollout(&format!("idle-{number:02}"), json!([]));
        idle["spec"]["replicas"] = json!(0);
        shop.apply(&idle).await;
    }
    gated(&shop, "cart").await;
    let dashboard = shop.dashboard(None, &["-n", shop.name()]).await;
    let near = Dashboard::spare_address();
    let tunnel = Tunnel::open(near, dashboard.address).await;
    let browser = Browser::start().await;
    let url = dashboard.url.replace(&dashboard.address.to_string(), &near.to_string());
    browser.open(&format!("{url}/")).await;
    browser.sees("#connection", "Live").await;
    browser.sees("#rest h2", "31").await;

    browser.eval("document.querySelector('[id$=idle-20] a').focus()").await;
    let place = "[document.activeElement.text, Math.round(document.activeElement.getBoundingClientRect().top), scrollY > 0]";
    let before = browser.eval(place).await;
    to_gate(&shop, "cart", "cart:v2").await;
    browser.sees("#attention h2", "Needs a person 1").await;
    let after = browser.eval(place).await;
    assert!(after[0] == "idle-20" && after[2] == true, "{after}");
    assert!(
        after[1].as_i64().unwrap().abs_diff(before[1].as_i64().unwrap()) <= 1,
        "{before} {after}"
    );

    browser.press("/CART:").await;
    browser.sees(".tiles", "1 All releases").await;
    browser.press("v2").await;
    shop.wait_for("the URL", async || browser.eval("location.search").await == "?q=CART%3Av2")
        .await;
    browser.click("[value=rest]").await;
    browser.sees("main", "No release matches").await;
    browser.open(&format!("{url}/?q=cart&show=attention")).await;
    assert_eq!(browser.text("tbody a").await, "cart");
    assert_eq!(browser.eval("document.getElementById('search').value").await, "cart");
    browser.sees("#connection", "Live").await;

    drop(tunnel);
    browser.sees("#lost", "The connection is lost").await;
    to_gate(&shop, "cart", "cart:v3").await;
    assert!(browser.text("tbody").await.contains("cart:v2"));
    let _tunnel = Tunnel::open(near, dashboard.address).await;
    browser.sees("tbody", "cart:v3").await;
    assert_eq!(browser.text("#lost, #connection").await, "Live");
    is_sound(&browser).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_viewer_of_one_namespace_signs_in_and_an_editor_steers_the_other_kinds() {
    let (ns, other) = (Namespace::new("web-sign-in").await, Namespace::new("web-hidden").await);
    let both = format!("{},{}", ns.name(), other.name());
    let operator = ns.operator(json!({"namespace": both, "dashboard": {"enabled": true}})).await;
    add_nodes(&ns, 0..4).await;
    ns.apply(&agent(&ns, json!({"replicas": 1, "validationMode": "manual"}))).await;
    tokio::join!(gated(&ns, "cart"), gated(&other, "payroll"), stands(&ns, EDS, "agent", "Ready"));
    let viewer = ns.account("viewer", rules(&SEE, &["*"])).await;
    let editor = ns.account("editor", rules(&["list", "patch"], &["*"])).await;
    let (dashboard, browser) = (operator.dashboard().await, Browser::start().await);
    let open = async |path: String| browser.open(&format!("{}{path}", dashboard.url)).await;
    let sign_in = async |token: &str| {
        browser.click("#token").await;
        browser.paste(token).await;
        browser.press(ENTER).await;
    };

    open(page(&ns, "rollout/cart")).await;
    sign_in("wrong").await;
    browser.sees("main", "does not accept that token").await;
    is_sound(&browser).await;
    sign_in(&viewer).await;
    browser.sees("#actions", "You may view this release, but not steer it").await;
    assert_eq!(browser.eval("document.cookie").await, "");
    open(page(&other, "rollout/payroll")).await;
    browser.sees("main", "You may not see this release").await;
    browser.click("main a").await;
    browser.sees(".tiles", "2 All releases").await;
    assert_eq!(browser.text("tbody a").await, "agent cart");
    assert_eq!(browser.text("[name=namespace]").await, format!("All namespaces {}", ns.name()));
    browser.click(".top button").await;
    browser.sees("h1", "Sign in").await;

    sign_in(&editor).await;
    browser.click("[id$=cart] a").await;
    act(&browser, "#restart", "replaced in turn", "restarts").await;
    assert!(ns.get(ROLLOUT, "cart").await["spec"]["restartAt"].is_string());
    to_gate(&ns, "cart", "cart:v2").await;
    for (button, done) in [("#pause", "was paused"), ("#resume", "was resumed")] {
        browser.click(button).await;
        browser.sees("#reply", done).await;
    }
    act(&browser, "#abort", "Abort revision", "was aborted").await;
    act(&browser, "#retry", "released again", "was retried").await;

    open(page(&ns, "eds/agent")).await;
    act(&browser, "#restart", "as a new release", "goes out as a release").await;
    let nodes = "['new', 'stable'].map(it => document.querySelectorAll(`#nodes .${it}:not(.unready)`).length)";
    ns.wait_for("one canary node", async || browser.eval(nodes).await == json!([1, 3])).await;
    is_sound(&browser).await;
    act(&browser, "#promote", "the step “canary”", "was promoted").await;
    ns.wait_for("all nodes", async || browser.eval(nodes).await == json!([0, 4])).await;
}
