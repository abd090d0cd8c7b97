// Comparing these variants is too much work for const code, so `Grammar::of` finds that they share `Z`.

macro_rules! labels {
    ($name:ident: $($label:ident)*) => {
        #[derive(serde::Deserialize, sconce::Structured)]
        pub enum $name { $($label),* }
    };
}

labels!(Short: A B C D E F G H I J K L M N O P Q R S T U V W X Y Z);
labels!(Long: Aa Ba Ca Da Ea Fa Ga Ha Ia Ja Ka La Ma Na Oa Pa Qa Ra Sa Ta Ua Va Wa Xa Ya Za Z);

#[derive(serde::Deserialize, sconce::Structured)]
#[serde(untagged)]
pub enum Code {
    Short(Short),
    Long(Long),
}

fn main() {
    let error = sconce::Grammar::of::<Code>().unwrap_err();
    assert!(error.to_string().contains("`Long` is ambiguous"), "{error}");
}
