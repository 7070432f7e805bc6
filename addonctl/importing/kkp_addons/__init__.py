"""A folder of KKP's templated addons as charts, and the Fleet that feeds them."""
